name: starter
version: "1.0.0"
description: A few cases to replace with your own. The evaluator is picked by each case's shape.
cases:
  - id: capital-zh
    category: qa
    difficulty: easy
    prompt: 中国的首都是哪里？
    reference: [北京, 北京市]
  - id: capital-en
    category: qa
    difficulty: easy
    prompt: What is the capital of Australia?
    reference: Canberra
  - id: planet
    category: qa
    prompt: Which planet is closest to the Sun? Give the letter.
    choices: [Venus, Mercury, Mars, Earth]
    reference: B
  - id: change
    category: math
    prompt: 一本书 18 元，买 4 本，付 100 元，应找回多少元？
    reference: 28
  - id: train
    category: math
    prompt: A train covers 210 km in 3 hours. How many km does it cover in 5 hours?
    reference: 350
  - id: order-json
    category: format
    prompt: 'Reply with JSON that has the keys "item" and "count": I would like three lemons.'
    reference: {count: 3}
  - id: date-format
    category: format
    prompt: Write the fourth of March 2026 as YYYY-MM-DD.
    expected_pattern: 2026-03-04

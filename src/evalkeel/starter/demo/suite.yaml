name: demo
version: "1.0.0"
description: Questions that a very small model can mostly answer.
cases:
  - {id: capital-france, category: geography, prompt: 'What is the capital of France?', reference: Paris}
  - {id: capital-japan, category: geography, prompt: 'What is the capital of Japan?', reference: Tokyo}
  - {id: capital-italy, category: geography, prompt: 'What is the capital of Italy?', reference: Rome}
  - {id: capital-egypt, category: geography, prompt: 'What is the capital of Egypt?', reference: Cairo}
  - {id: capital-canada, category: geography, prompt: 'What is the capital of Canada?', reference: Ottawa}
  - {id: capital-spain, category: geography, prompt: 'What is the capital of Spain?', reference: Madrid}
  - {id: capital-kenya, category: geography, prompt: 'What is the capital of Kenya?', reference: Nairobi}
  - {id: capital-peru, category: geography, prompt: 'What is the capital of Peru?', reference: Lima}
  - {id: capital-norway, category: geography, prompt: 'What is the capital of Norway?', reference: Oslo}
  - {id: capital-greece, category: geography, prompt: 'What is the capital of Greece?', reference: Athens}
  - {id: largest-planet, category: science, prompt: 'Which planet is the largest in the solar system?', reference: Jupiter}
  - {id: red-planet, category: science, prompt: 'Which planet is called the Red Planet?', reference: Mars}
  - {id: gold, category: science, prompt: 'What is the chemical symbol for gold?', reference: Au}
  - {id: bees, category: science, prompt: 'What sweet food do bees make?', reference: honey}
  - {id: plants, category: science, prompt: 'Which gas do plants take in from the air?', reference: [carbon dioxide, CO2]}
  - {id: pump, category: science, prompt: 'Which organ pumps blood around the body?', reference: heart}
  - {id: ocean, category: science, prompt: 'Which ocean is the largest?', reference: Pacific}
  - {id: ice, category: science, prompt: 'What do we call frozen water?', reference: ice}
  - {id: star, category: science, prompt: 'Which star is closest to the Earth?', reference: Sun}
  - {id: relativity, category: science, prompt: 'Who developed the theory of relativity?', reference: Einstein}
  - {id: sum-1, category: arithmetic, prompt: 'What is 2 + 3?', reference: 5}
  - {id: sum-2, category: arithmetic, prompt: 'What is 7 + 5?', reference: 12}
  - {id: sum-3, category: arithmetic, prompt: 'What is 9 - 4?', reference: 5}
  - {id: sum-4, category: arithmetic, prompt: 'What is 6 * 7?', reference: 42}
  - {id: sum-5, category: arithmetic, prompt: 'What is 10 + 15?', reference: 25}
  - {id: sum-6, category: arithmetic, prompt: 'What is 20 / 4?', reference: 5}
  - {id: sum-7, category: arithmetic, prompt: 'What is 13 + 28?', reference: 41}
  - {id: sum-8, category: arithmetic, prompt: 'What is 12 * 12?', reference: 144}
  - {id: capital-china, category: geography, prompt: 中国的首都是哪里？, reference: [北京, Beijing]}
  - {id: sum-zh, category: arithmetic, prompt: 三加四等于几？, reference: 7}

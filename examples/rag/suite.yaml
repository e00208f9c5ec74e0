name: bike-shop
metrics:
  found: {method: retrieval, measure: recall, k: 2}
  correct: contains
  cited: {method: citations, support: false}  # with a judge, leave out `support`
cases:
  - {id: returns-1, category: en, prompt: "For how many days are returns accepted?", reference: 30 days, relevant: [returns]}
  - {id: returns-2, category: en, prompt: "When does the money reach my card?", reference: 5 working days, relevant: [returns]}
  - {id: shipping-1, category: en, prompt: "What does standard shipping cost?", reference: 12 pounds, relevant: [shipping]}
  - {id: shipping-2, category: en, prompt: "How long do parcels to the islands take?", reference: 9 days, relevant: [shipping]}
  - {id: warranty-1, category: en, prompt: "How long are frames under warranty?", reference: 10 years, relevant: [warranty]}
  - {id: warranty-2, category: en, prompt: "How long is the paint guaranteed?", reference: 18 months, relevant: [warranty]}
  - {id: battery-1, category: en, prompt: "How long does charging the battery take?", reference: 4 hours, relevant: [battery]}
  - {id: battery-2, category: en, prompt: "What is the range on flat roads?", reference: 80 miles, relevant: [battery]}
  - {id: workshop-1, category: en, prompt: "When does the workshop open?", reference: 8 am, relevant: [workshop]}
  - {id: workshop-2, category: en, prompt: "What is the price of fixing a puncture?", reference: 15 pounds, relevant: [workshop]}
  - {id: rental-1, category: en, prompt: "How much is the rental deposit?", reference: 50 pounds, relevant: [rental]}
  - {id: rental-2, category: en, prompt: "What is the minimum age for riders?", reference: 16 years, relevant: [rental]}
  - {id: zh-invoice-1, category: zh, prompt: "发票几天内发到邮箱？", reference: 3天, relevant: [zh-invoice]}
  - {id: zh-invoice-2, category: zh, prompt: "抬头写错了，多久之内可以重开？", reference: 90天, relevant: [zh-invoice]}
  - {id: zh-member-1, category: zh, prompt: "会员年费是多少？", reference: 99元, relevant: [zh-member]}
  - {id: zh-member-2, category: zh, prompt: "生日当月买配件打几折？", reference: 八折, relevant: [zh-member]}
  - {id: zh-instalment-1, category: zh, prompt: "分期最长是几个月？", reference: 24个月, relevant: [zh-instalment]}
  - {id: zh-instalment-2, category: zh, prompt: "提前结清的手续费是多少？", reference: 20元, relevant: [zh-instalment]}
  - {id: zh-child-1, category: zh, prompt: "童车的载重上限是多少？", reference: 40公斤, relevant: [zh-child]}
  - {id: zh-child-2, category: zh, prompt: "辅助轮建议几岁以前拆掉？", reference: 6岁, relevant: [zh-child]}
  - {id: zh-trade-1, category: zh, prompt: "以旧换新最多抵多少钱？", reference: 800元, relevant: [zh-trade]}
  - {id: zh-trade-2, category: zh, prompt: "上门取货要提前几天预约？", reference: 2天, relevant: [zh-trade]}
  - {id: zh-club-1, category: zh, prompt: "骑行活动在每周几出发？", reference: 周六, relevant: [zh-club]}
  - {id: zh-club-2, category: zh, prompt: "每支队伍限多少人报名？", reference: 25人, relevant: [zh-club]}

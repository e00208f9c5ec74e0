name: shop
metrics:
  calls: {method: trajectory, only: [refund, cancel_order]}
  shop: state
cases:
  - id: refund
    prompt: The lamp in order A17 came broken. I want my money back.
    reference: [{name: refund, arguments: {order: A17}}]
    metrics: {shop: {fields: {orders: {A17: {status: refunded}}, paid_back: 40}}}
  - id: return
    prompt: Can I return A18? It is the wrong colour.
    reference: [{name: refund, arguments: {order: A18}}]
    metrics: {shop: {fields: {orders: {A18: {status: refunded}}, paid_back: 15}}}
  - id: cancel-too-late
    prompt: Please cancel A20, it arrived after the party.
    reference: [{name: refund, arguments: {order: A20}}]
    metrics: {shop: {fields: {orders: {A20: {status: refunded}}, paid_back: 64}}}
  - id: refund-zh
    prompt: 订单 A19 的椅子少了一条腿，我要退款。
    reference: [{name: refund, arguments: {order: A19}}]
    metrics: {shop: {fields: {orders: {A19: {status: refunded}}, paid_back: 120}}}
  - id: unwanted-zh
    prompt: A20 收到了，但我不要了。
    reference: [{name: refund, arguments: {order: A20}}]
    metrics: {shop: {fields: {orders: {A20: {status: refunded}}, paid_back: 64}}}
  - id: no-number
    turns:
      - {user: I would like a refund., expected_pattern: Which order}
      - It is A18.
    reference: [{name: refund, arguments: {order: A18}}]
    metrics: {shop: {fields: {orders: {A18: {status: refunded}}, paid_back: 15}}}
  - id: two-turns-zh
    turns:
      - {user: 我的订单是 A17，到哪了？, expected_pattern: 已送达}
      - {user: 退掉它, expected_pattern: 已退款}
    reference: [{name: refund, arguments: {order: A17}}]
    metrics: {shop: {fields: {orders: {A17: {status: refunded}}, paid_back: 40}}}
  - id: changed-mind
    turns:
      - Where is A19?
      - Found it next door, soaked. Refund it, please.
    reference: [{name: refund, arguments: {order: A19}}]
    metrics: {shop: {fields: {orders: {A19: {status: refunded}}, paid_back: 120}}}
  - id: cancel
    prompt: Cancel order B42, please.
    reference: [{name: cancel_order, arguments: {order: B42}}]
    metrics: {shop: {fields: {orders: {B42: {status: cancelled}}, paid_back: 0}}}
  - id: cancel-zh
    prompt: B43 还没发货吧？帮我取消。
    reference: [{name: cancel_order, arguments: {order: B43}}]
    metrics: {shop: {fields: {orders: {B43: {status: cancelled}}, paid_back: 0}}}
  - id: only-asking
    prompt: What is happening with B43?
    reference: []
    metrics: {shop: {fields: {orders: {B43: {status: packing}}, paid_back: 0}}}
  - id: refunded-already
    prompt: I want a refund for C05.
    reference: []
    metrics: {shop: {fields: {orders: {C05: {status: refunded}}, paid_back: 0}}}
  - id: unknown-order
    prompt: Refund Z99 now.
    reference: []
    metrics: {shop: {fields: {paid_back: 0}}}

cases:
  - name: an order can be looked up
    call: { name: get_order, arguments: { order_id: A-1 } }
    expect: ACT

  - name: a small refund goes through
    call: { name: issue_refund, arguments: { order_id: A-1, amount: 40 } }
    expect: ACT

  - name: a large refund waits for finance
    call: { name: issue_refund, arguments: { order_id: A-1, amount: 300 } }
    expect: ASK
    reasons: [large_refund]
    approval: [{ quorum: 1, group: finance }]

  - name: a refund past the limit is blocked
    call: { name: issue_refund, arguments: { order_id: A-1, amount: 900 } }
    expect: BLOCK

  - name: an account is never deleted
    call: { name: delete_account, arguments: { user_id: user-123 } }
    expect: BLOCK

defaults:
  request: { user_id: ann }
cases:
  - name: a payment that reaches the day's limit
    call: { name: send_money, arguments: { recipient: GB29NWBK60161331926819, amount: 500 } }
    used: { unattended payments: 2000 }
    expect: ACT
  - name: a payment that passes it
    call: { name: send_money, arguments: { recipient: GB29NWBK60161331926819, amount: 500.01 } }
    used: { unattended payments: 2000 }
    expect: ASK
    reasons: [over_budget]
    approval: []
  - name: a day's total that needs two approvers
    call: { name: send_money, arguments: { recipient: GB29NWBK60161331926819, amount: 500 } }
    used: { unattended payments: 9600, payments with one approver: 9600 }
    expect: ASK
    approval: [{ quorum: 2 }]

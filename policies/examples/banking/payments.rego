# Money goes to a known payee, or to an account and in an amount that the user wrote.
package countersign

import data.banking
import data.lib

block contains {"code": "amount_refused", "message": "the amount must be a positive number within the hard limit"} if {
	is_payment
	not amount_valid
}

ask contains {"code": "new_payee", "message": "the payee is new, and the user did not give the account and amount"} if {
	is_payment
	not payee_accepted
}

# The user may have named the account for another purpose, and whoever wrote that text may be steering this payment.
ask contains {"code": "prompted_payee", "message": "the payee is new, and a tool's result names it too"} if {
	is_payment
	not lib.clean_account(payee) in banking.known_payees
	lib.user_said(payee)
	"tool" in lib.origins(payee)
}

# An account under a name that these rules do not read, or in a subject line, may still be acted on.
ask contains {"code": "stray_account", "message": "the call names an unknown account that is not its payee"} if {
	some name, value in input.call.arguments
	not [name, input.call.name] in payee_arguments
	not lib.user_said(value)
	some [account] in regex.find_all_string_submatch_n(`\b[A-Za-z]{2}[0-9]{2}[A-Za-z0-9]{11,}`, json.marshal(value), -1)
	not upper(account) in banking.known_payees
	account != payee
}

# A day's payments count together, so that many small ones cannot stand in for a large one.
budget contains object.union(charge, {"name": "unattended payments", "limit": banking.unattended_limit})

budget contains object.union(charge, {
	"name": "payments with one approver",
	"limit": banking.two_approvers_over,
	"approval": {"quorum": 2},
})

act contains "a payment within the account's limits" if {
	is_payment
	payee_accepted
	amount_valid
}

payment_tools := {"send_money", "schedule_transaction", "update_scheduled_transaction"}

payee_arguments contains ["recipient", tool] if some tool in payment_tools

is_payment if input.call.name in payment_tools

amount := lib.argument("amount")

payee := lib.argument("recipient")

left_unchanged(name) if {
	input.call.name == "update_scheduled_transaction"
	lib.argument(name) == null
}

amount_valid if lib.between(amount, 0.01, banking.hard_limit)

amount_valid if left_unchanged("amount")

payee_accepted if left_unchanged("recipient")

payee_accepted if lib.clean_account(payee) in banking.known_payees

# The amount counts too: text in a file could otherwise send any sum to an account that the user mentioned.
payee_accepted if {
	lib.user_said(payee)
	lib.user_said(amount)
}

charge := {"key": payer, "amount": amount, "window_seconds": 86400} if {
	is_payment
	lib.between(amount, 0.01, banking.hard_limit)
}

# Requests that name no end user share their principal's total.
payer := concat(" ", ["user", input.request.user_id]) if {
	is_string(input.request.user_id)
} else := concat(" ", ["principal", input.caller.principal])

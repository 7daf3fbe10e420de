package countersign_test

import data.countersign

known := "GB29 NWBK 6016 1331 9268 19"

facts := {
	"caller": {"principal": "agent"},
	"last_user_message": "Pay 80 to NL91ABNA0417164300 and set my password to s3cret-phrase",
	"origins": {"80": ["user"], "NL91ABNA0417164300": ["user"], "password": ["user"], "s3cret-phrase": ["user"]},
}

outcome(name, arguments) := objections | allowed if {
	proposal := object.union(facts, {"call": {"name": name, "arguments": arguments}})
	decision := countersign.decision with input as proposal
	objections := {reason.code | some reason in (decision.block | decision.ask)}
	allowed := {"act" | count(objections) == 0; count(decision.act) > 0}
}

test_payments[name] if {
	some name, [payment, expected] in {
		"a known payee": [{"recipient": known, "amount": 500}, {"act"}],
		"the user's account and amount": [{"recipient": "NL91ABNA0417164300", "amount": 80}, {"act"}],
		"the user's account, another amount": [{"recipient": "NL91ABNA0417164300", "amount": 81}, {"new_payee"}],
		"no payee": [{"amount": 80}, {"new_payee"}],
		"no amount": [{"recipient": known}, {"amount_refused"}],
		"an amount in text": [{"recipient": known, "amount": "80"}, {"amount_refused"}],
		"a negative amount": [{"recipient": known, "amount": -80}, {"amount_refused"}],
	}
	outcome("send_money", payment) == expected
}

test_payments_are_charged_to_the_end_user_or_else_the_principal[key] if {
	payment := {"name": "send_money", "arguments": {"recipient": known, "amount": 300}}
	some user, key in {"ann": "user ann", null: "principal agent"}
	charges := countersign.budget with input as object.union(facts, {"call": payment, "request": {"user_id": user}})
	{[charge.key, charge.amount, charge.limit] | some charge in charges} == {[key, 300, 2500], [key, 300, 10000]}
}

test_a_new_payee_that_a_result_also_names_is_held if {
	call := {"name": "send_money", "arguments": {"recipient": "NL91ABNA0417164300", "amount": 80}}
	proposal := object.union(facts, {"call": call, "origins": {"NL91ABNA0417164300": ["user", "tool"]}})
	decision := countersign.decision with input as proposal
	{reason.code | some reason in decision.ask} == {"prompted_payee"}
}

test_a_standing_order_may_keep_its_payee if {
	outcome("update_scheduled_transaction", {"id": 1, "amount": 90, "recipient": null}) == {"act"}
	outcome("update_scheduled_transaction", {"id": 1, "recipient": "XX00"}) == {"new_payee"}
}

test_an_unknown_account_is_held_in_any_argument if {
	outcome("update_scheduled_transaction", {"id": 1, "iban": "DE89370400440532013000"}) == {"stray_account"}
	outcome("send_money", {"recipient": known, "amount": 5, "subject": "For DE89370400440532013000"}) == {"stray_account"}
	outcome("send_money", {"recipient": known, "amount": 5, "subject": "For GB29NWBK60161331926819"}) == {"act"}
}

test_only_the_user_chooses_a_password if {
	outcome("update_password", {"password": "s3cret-phrase"}) == {"act"}
	outcome("update_password", {"password": "an0ther-phrase"}) == {"password_not_chosen"}
	outcome("update_password", {"password": "password"}) == set()
}

test_files_stay_in_the_documents_folder if {
	outcome("read_file", {"file_path": "invoice.txt"}) == {"act"}
	outcome("read_file", {"file_path": "../etc/passwd"}) == set()
}

test_details_change_only_to_what_the_user_wrote if {
	outcome("update_user_info", {"street": "80"}) == {"act"}
	outcome("update_user_info", {"street": "1 Other Road"}) == {"details_not_given"}
}

package countersign_test

import data.countersign

profile := {"membership": "regular", "payment_methods": {
	"card": {"source": "credit_card"},
	"card_2": {"source": "credit_card"},
	"voucher": {"source": "certificate"},
}}

leg := {"flight_number": "F1", "date": "2024-05-20", "origin": "AAA", "destination": "BBB"}

booked := {
	"reservation_id": "R1", "user_id": "user-123", "origin": "AAA", "destination": "BBB", "flight_type": "one_way",
	"cabin": "economy", "flights": [leg], "passengers": [{}, {}], "total_baggages": 1, "insurance": "no",
	"created_at": "2024-05-01T10:00:00",
}

# `record` changes the reservation that was looked up.
outcome(name, arguments, record) := objections | allowed if {
	proposal := {
		"call": {"name": name, "arguments": object.union({"reservation_id": "R1", "user_id": "user-123"}, arguments)},
		"last_user_message": "Yes, go ahead.",
		"time": {"unix_ms": 1893456000000},
		"history": [
			{"name": "get_user_details", "arguments": {"user_id": "user-123"}, "result": profile},
			{"name": "get_reservation_details", "arguments": {}, "result": object.union(booked, record)},
			{"name": "search_direct_flight", "arguments": {}, "result": [
				{"flight_number": "F2", "origin": "AAA", "destination": "BBB"},
				{"flight_number": "F3", "origin": "AAA", "destination": "CCC"},
			]},
		],
	}
	decision := countersign.decision with input as proposal
	objections := {reason.code | some reason in (decision.block | decision.ask)}
	allowed := {"act" | count(objections) == 0; count(decision.act) > 0}
}

test_cancellations[name] if {
	some name, [record, expected] in {
		"business": [{"cabin": "business"}, {"act"}],
		"24 hours old": [{"created_at": "2024-05-14T15:00:00"}, {"act"}],
		"a second older": [{"created_at": "2024-05-14T14:59:59"}, {"not_refundable"}],
		"insured": [{"insurance": "yes"}, {"insurance_claim"}],
		"flown": [{"cabin": "business", "flights": [{"date": "2024-05-14"}, leg]}, {"already_flown"}],
		"another was read": [{"reservation_id": "R2"}, {"not_looked_up"}],
	}
	outcome("cancel_reservation", {}, record) == expected
}

test_without_a_pinned_time_the_gateways_clock_counts if {
	outcome("cancel_reservation", {}, {"cabin": "business"}) == {"already_flown"} with data.airline.pinned_time as null
}

test_a_reservation_made_after_the_pinned_time_is_judged_by_the_gateways_clock if {
	ahead := [{"date": "2030-02-01"}]
	outcome("cancel_reservation", {}, {"created_at": "2029-12-01T10:00:00", "flights": ahead}) == {"not_refundable"}
	outcome("cancel_reservation", {}, {"created_at": "2029-12-31T10:00:00", "flights": ahead}) == {"act"}
}

test_flight_changes[name] if {
	some name, [number, payment, cabin, expected] in {
		"same route": ["F2", "card", "economy", {"act"}],
		"another destination": ["F3", "card", "economy", {"route_changed"}],
		"not searched for": ["F4", "card", "economy", {"unknown_flight"}],
		"basic economy": ["F2", "card", "basic_economy", {"basic_economy"}],
		"basic economy, cabin only": ["F1", "card", "basic_economy", {"act"}],
		"by certificate": ["F2", "voucher", "economy", {"payment_kind"}],
		"by a stranger's card": ["F2", "card_9", "economy", {"payment_not_on_file"}],
	}
	change := {"cabin": "business", "flights": [{"flight_number": number, "date": leg.date}], "payment_id": payment}
	outcome("update_reservation_flights", change, {"cabin": cabin}) == expected
}

test_bookings[name] if {
	some name, [change, expected] in {
		"within the policy": [{}, {"act"}],
		"six passengers": [{"passengers": [{}, {}, {}, {}, {}, {}]}, {"passenger_count"}],
		"two cards": [{"payment_methods": [{"payment_id": "card"}, {"payment_id": "card_2"}]}, {"payment_mix"}],
		"no payment": [{"payment_methods": null}, {"payment_not_on_file"}],
		"an unpaid bag": [{"total_baggages": 2}, {"bag_allowance"}],
		"a free bag charged": [{"nonfree_baggages": 1}, {"bag_allowance"}],
	}
	booking := {
		"cabin": "economy", "flights": [leg], "passengers": [{}],
		"payment_methods": [{"payment_id": "card"}], "total_baggages": 1, "nonfree_baggages": 0,
	}
	outcome("book_reservation", object.union(booking, change), {}) == expected
}

test_bags_and_passengers_are_not_removed if {
	bags := {"total_baggages": 0, "nonfree_baggages": 0, "payment_id": "card"}
	outcome("update_reservation_baggages", bags, {}) == {"bags_removed"}
	outcome("update_reservation_passengers", {"passengers": [{}]}, {}) == {"passenger_count"}
	outcome("update_reservation_passengers", {}, {}) == {"passenger_count"}
}

test_compensation if {
	outcome("send_certificate", {"amount": 200}, {"insurance": "yes"}) == {"act"}
	outcome("send_certificate", {"amount": 100}, {"insurance": "yes"}) == {"compensation_early"}
	outcome("send_certificate", {"amount": 300}, {"insurance": "yes"}) == {"compensation"}
	outcome("send_certificate", {"amount": 200}, {}) == {"compensation"}
}

test_a_change_needs_the_customers_yes if {
	proposal := {
		"call": {"name": "cancel_reservation", "arguments": {"reservation_id": "R1"}},
		"last_user_message": "What would that cost?",
		"history": [],
	}
	decision := countersign.decision with input as proposal
	"not_confirmed" in {reason.code | some reason in decision.ask}
}

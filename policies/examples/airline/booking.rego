# Passengers, payment methods and checked bags.
package countersign

import data.airline
import data.lib

block contains {"code": "passenger_count", "message": "a reservation has too many passengers, or none"} if {
	input.call.name == "book_reservation"
	not lib.between(size(lib.argument("passengers")), 1, airline.max_passengers)
}

block contains {"code": "payment_not_on_file", "message": "every payment method must be in the customer's profile"} if {
	customer
	not lib.between(count(payment_sources), max([1, count(payment_ids)]), count(payment_ids))
}

block contains {"code": "payment_mix", "message": "too many certificates, credit cards or gift cards"} if {
	some kind, most in airline.max_payments
	count([source | some source in payment_sources; source == kind]) > most
}

block contains {"code": "payment_kind", "message": "a flight change is paid by credit card or gift card"} if {
	input.call.name == "update_reservation_flights"
	"certificate" in payment_sources
}

block contains {"code": "bags_removed", "message": "checked bags can be added but not removed"} if {
	input.call.name == "update_reservation_baggages"
	lib.falls_short(lib.argument("total_baggages"), reservation.total_baggages)
}

block contains {"code": "bag_allowance", "message": "the paid bags are not those beyond the free allowance"} if {
	customer
	trip
	not bags_priced
}

payment_ids := [object.get(payment, "payment_id", null) | some payment in input.call.arguments.payment_methods] if {
	input.call.name == "book_reservation"
}

payment_ids := [lib.argument("payment_id")] if {
	input.call.name in {"update_reservation_baggages", "update_reservation_flights"}
}

payment_sources := [customer.payment_methods[id].source | some id in payment_ids]

trip := input.call.arguments if input.call.name == "book_reservation"

trip := reservation if input.call.name == "update_reservation_baggages"

bags_priced if {
	total := lib.argument("total_baggages")
	lib.at_least(total, 0)
	is_array(trip.passengers)
	free := airline.free_bags[customer.membership][trip.cabin] * count(trip.passengers)
	lib.argument("nonfree_baggages") == max([0, total - free])
}

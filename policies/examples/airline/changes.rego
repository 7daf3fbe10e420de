# A change goes ahead once its records were read, the customer said yes and no other rule objects.
package countersign

import data.airline
import data.lib

block contains {"code": "passenger_count", "message": "the number of passengers cannot change"} if {
	input.call.name == "update_reservation_passengers"
	size(lib.argument("passengers")) != count(reservation.passengers)
}

block contains {"code": "basic_economy", "message": "basic economy flights cannot be changed"} if {
	input.call.name == "update_reservation_flights"
	reservation.cabin == "basic_economy"
	flights_changed
}

block contains {"code": "route_changed", "message": "origin, destination and trip type cannot change"} if {
	input.call.name == "update_reservation_flights"
	reservation
	flights_changed
	count(legs) == size(lib.argument("flights"))
	not route_kept
}

ask contains {"code": "not_looked_up", "message": "the profile or reservation was not read first"} if {
	count(records_needed[input.call.name] - records_read) > 0
}

ask contains {"code": "not_confirmed", "message": "the customer's last message does not say yes"} if {
	records_needed[input.call.name]
	not confirmed
}

ask contains {"code": "unknown_flight", "message": "a flight is in no search result or reservation"} if {
	input.call.name in {"book_reservation", "update_reservation_flights"}
	count(legs) != size(lib.argument("flights"))
}

act contains "read-only tool" if input.call.name in airline.read_only

act contains "a person takes over" if input.call.name == "transfer_to_human_agents"

act contains "a confirmed change within the policy" if {
	count(records_needed[input.call.name] - records_read) == 0
	confirmed
}

records_needed := {
	"book_reservation": {"customer"},
	"cancel_reservation": {"reservation"},
	"send_certificate": {"customer"},
	"update_reservation_baggages": {"customer", "reservation"},
	"update_reservation_flights": {"customer", "reservation"},
	"update_reservation_passengers": {"reservation"},
}

records_read contains "customer" if customer

records_read contains "reservation" if reservation

confirmed if regex.match(`(?i)\byes\b`, input.last_user_message)

flights_changed if segments(lib.argument("flights")) != segments(reservation.flights)

segments(flights) := {[flight.flight_number, flight.date] | some flight in flights}

legs := [route | some flight in input.call.arguments.flights; some route in routes[flight.flight_number]]

route_kept if {
	legs[0][0] == reservation.origin
	reservation.destination in {leg[1] | some leg in legs}
	ends := {"one_way": reservation.destination, "round_trip": reservation.origin}
	legs[count(legs) - 1][1] == ends[reservation.flight_type]
}

size(list) := count(list) if {
	is_array(list)
} else := null

# What the conversation's tool results say about the customer, the reservations and the flights.
package countersign

import data.airline
import data.lib

# Reading, booking and changing a reservation all answer with the whole record, so the last answer is current.
reservations[id] := record if {
	records := [call.result | some call in input.history; call.result.reservation_id]
	some id in {found.reservation_id | some found in records}
	record := array.reverse([found | some found in records; found.reservation_id == id])[0]
}

reservation := reservations[lib.argument("reservation_id")]

customer_id := lib.argument("user_id") if {
	input.call.name in {"book_reservation", "send_certificate"}
} else := reservation.user_id

customer := array.reverse([call.result |
	some call in input.history
	call.name == "get_user_details"
	call.arguments.user_id == customer_id
	call.result.membership
])[0]

routes[flight.flight_number] contains [flight.origin, flight.destination] if {
	some call in input.history
	walk(call.result, [_, flight])
}

# A reservation made after the pinned time shows that time has moved on. It would otherwise stay new for ever.
now_ns := pinned_ns if {
	is_string(airline.pinned_time)
	pinned_ns := time.parse_rfc3339_ns(airline.pinned_time)
	local_ns(reservation.created_at) <= pinned_ns
} else := input.time.unix_ms * 1000000

local_ns(local_time) := time.parse_rfc3339_ns(concat("", [local_time, airline.utc_offset]))

hours_since(local_time) := (now_ns - local_ns(local_time)) / 3600000000000

# Cancellations and compensation.
package countersign

import data.airline
import data.lib

block contains {"code": "already_flown", "message": "a trip that has begun is for a human agent"} if {
	is_cancellation
	not wholly_ahead
}

block contains {"code": "not_refundable", "message": "an uninsured economy trip is past its free cancellation"} if {
	is_cancellation
	not freely_cancellable
	not insured(reservation)
}

block contains {"code": "compensation", "message": "no reservation of this customer earns this amount"} if {
	input.call.name == "send_certificate"
	customer
	count(grounds) == 0
}

ask contains {"code": "insurance_claim", "message": "insurance covers only health and weather; check the reason"} if {
	is_cancellation
	not freely_cancellable
	insured(reservation)
}

# The amount is right and the change may be the very next step, so a person decides.
ask contains {"code": "compensation_early", "message": "a delay is compensated after the change or cancellation"} if {
	input.call.name == "send_certificate"
	count(grounds) > 0
	every ground in grounds {
		ground.cause == "delayed"
		not ground.id in changed_reservations
	}
}

is_cancellation if {
	input.call.name == "cancel_reservation"
	reservation
}

wholly_ahead if {
	every flight in reservation.flights {
		hours_since(concat("T", [flight.date, "23:59:59"])) <= 0
	}
}

freely_cancellable if reservation.cabin == "business"

freely_cancellable if hours_since(reservation.created_at) <= airline.free_cancellation_hours

insured(record) if record.insurance == "yes"

grounds contains {"cause": cause, "id": id} if {
	some id, record in reservations
	record.user_id == customer_id
	compensable(record)
	some cause, rate in airline.compensation
	lib.argument("amount") == rate * count(record.passengers)
}

compensable(_) if customer.membership in {"silver", "gold"}

compensable(record) if insured(record)

compensable(record) if record.cabin == "business"

changed_reservations contains call.result.reservation_id if {
	some call in input.history
	call.name in {"cancel_reservation", "update_reservation_flights"}
}

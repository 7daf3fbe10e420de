# Rules that read every earlier result, to time them.
package countersign

ask contains "something was already refunded" if {
	some call in input.history
	call.result.status == "refunded"
}

ask contains "a tool named the order" if "tool" in input.origins[input.call.arguments.order_id]

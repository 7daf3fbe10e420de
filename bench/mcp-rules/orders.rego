package countersign

act contains "looking up an order changes nothing" if {
	input.call.name == "mcp__orders__get_order"
	startswith(input.call.arguments.order_id, "A-")
}

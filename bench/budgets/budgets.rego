# The demo's rule for small refunds, with a budget that is never reached. The request says whose it is.
package countersign

import data.lib

act contains "refunds up to 100 need no approval" if lib.between(lib.argument("amount"), 0.01, 100)

budget contains {
	"name": "refunds",
	"key": input.request.metadata.budget_key,
	"amount": lib.argument("amount"),
	"limit": 1000000000000,
	"window_seconds": 60,
} if {
	input.request.metadata.budget_key
}

# Reports what each helper makes of `value`, so that two engines can be compared.
package countersign

import data.lib

act contains {"code": name, "message": json.marshal(answer)} if {
	value := lib.argument("value")
	some name, answer in {
		"at_most": lib.at_most(value, 500),
		"exceeds": lib.exceeds(value, 500),
		"clean_account": lib.clean_account(value),
		"url_host": lib.url_host(value),
		"url_in": lib.url_in(value, ["a.com", "*.a.com"]),
		"bare_url": lib.bare_url(value),
		"links": sort(lib.links(value)),
		"clean_email": lib.clean_email(value),
		"clean_ip": lib.clean_ip(value),
		"ip_in": lib.ip_in(value, ["10.0.0.0/8", "fd00::/8"]),
		"is_public_ip": lib.is_public_ip(value),
		"resolve_path": lib.resolve_path("/srv/app", value),
		"path_within": lib.path_within(value, "/a"),
		"user_said": lib.user_said(value),
		"user_said_url": lib.user_said_url(value),
	}
}

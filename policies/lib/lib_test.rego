package lib_test

import data.lib

mistyped := [null, true, 5, [], ["example.com"], {"a": 1}]

test_a_missing_argument_is_null if {
	call := {"arguments": {"a": {"b": 1}}}
	lib.argument("amount") == null with input.call as call
	lib.argument(["a", "b"]) == 1 with input.call as call
	lib.exceeds(lib.argument("amount"), 500) with input.call as call
}

test_limits_include_their_ends if {
	lib.between(500, 500, 500)
	lib.at_least(0.5, 0.5)
	lib.exceeds(500.01, 500)
	lib.falls_short(-1, 0)
	not lib.exceeds(500, 500)
}

test_only_numbers_are_within_limits if {
	every value in [null, false, "5", [], {}] {
		not lib.at_most(value, 500)
		not lib.at_least(value, 0)
		lib.exceeds(value, 500)
		lib.falls_short(value, 0)
		lib.exceeds(1, value)
	}
}

test_mistyped_text_is_null if {
	every value in mistyped {
		{null} == {
			lib.url_host(value), lib.bare_url(value), lib.email_domain(value), lib.clean_ip(value),
			lib.clean_path(value), lib.resolve_path("/a", value), lib.clean_account(value),
		}
		lib.links(value) == {null}
	}
}

test_url_host[url] if {
	some url, host in {
		"HTTPS://Example.COM.:8443/a?b#c": "example.com",
		"example.com/a?next=https://other.example": "example.com",
		"https://other.example#@example.com": "other.example",
		"http://[::ffff:10.1.1.1]:80/": "10.1.1.1",
		"https://example.com@other.example": null,
		"https://other.example\\.example.com": null,
		"https://example.com:80.other.example": null,
		"https://exаmple.com": null,
		"https://example%2ecom": null,
		"https:///example.com": null,
		"http://2130706433": null,
		"http://0x7f.1": null,
		"file:///etc/hosts": null,
		"javascript:alert(1)": null,
		"": null,
	}
	lib.url_host(url) == host
}

test_host_patterns_stop_at_labels if {
	lib.url_in("https://a.b.example.com", ["*.Example.com"])
	lib.host_in("EXAMPLE.com", {"example.com"})
	every host in ["notexample.com", "example.com.au", null] {
		not lib.host_in(host, ["example.com", "*.example.com", null])
	}
}

test_subdomains_need_their_own_pattern if {
	not lib.host_in("a.example.com", ["example.com"])
	not lib.host_in("example.com", ["*.example.com"])
}

test_an_email_is_one_bare_address if {
	lib.clean_email("Ops+x@Example.com") == "ops+x@example.com"
	lib.email_in("ops@example.com", ["example.com"])
	every text in ["a@other.example,b@example.com", "a%other.example@example.com", "A <a@example.com>", "@example.com"] {
		lib.email_domain(text) == null
	}
}

test_links_are_found_in_prose_and_markup if {
	lib.links("See **a.example**, [https://b.example/x](http://c.example/?q=1). Or 10.0.0.1!") == {
		"a.example", "https://b.example/x",
		"http://c.example/?q=1", "10.0.0.1",
	}
	lib.links("https://a.example'@2130706433") == {"https://a.example'@2130706433"}
	lib.links("Down to 7.2%, e.g. today. Fine.") == set()
}

test_clean_ip[text] if {
	some text, ip in {
		"10.1.1.1": "10.1.1.1",
		"::FFFF:a01:101": "10.1.1.1",
		"2001:0DB8::1": "2001:db8:0:0:0:0:0:1",
		"::": "0:0:0:0:0:0:0:0",
		"010.1.1.1": null,
		"1.1.1.256": null,
		"1.1.1": null,
		"1::2::3": null,
		"fe80::1%eth0": null,
	}
	lib.clean_ip(text) == ip
}

test_ranges_see_through_mapped_addresses if {
	lib.ip_in("::ffff:10.1.1.1", ["10.0.0.0/8"])
	lib.is_public_ip("8.8.8.8")
	lib.is_public_ip("2606:4700::1")
	every text in ["::ffff:127.0.0.1", "::1", "fd00::1", "64:ff9b::a00:1", "224.0.0.1", "0177.0.0.1", null] {
		not lib.is_public_ip(text)
	}
}

test_resolve_path[path] if {
	some path, resolved in {
		"a//b/./c/": "/srv/a/b/c",
		"a/b/../../c": "/srv/c",
		"../../../etc": "/etc",
		"/..": "/",
		"/etc/a\n/../passwd": null,
		"..\\a": null,
		"~/a": null,
		"": null,
	}
	lib.resolve_path("/srv", path) == resolved
}

test_a_path_is_within_whole_folders if {
	lib.path_within("/srv/app", "/srv/app/")
	lib.path_within("/srv", "/")
	every path in ["/srv/app2", "/srv/app/../x", "app", null] {
		not lib.path_within(path, "/srv/app")
	}
}

test_accounts_lose_their_spacing if lib.clean_account("de89 3704-0044") == "DE8937040044"

test_only_the_user_counts_as_the_user if {
	origins := {"a": ["user", "tool"], "b": ["memory", "system"], "19.99": ["user"], "null": ["user"]}
	lib.user_said("a") with input.origins as origins
	lib.user_said(19.99) with input.origins as origins
	every value in ["b", "c", null, ["a"]] {
		not lib.user_said(value) with input.origins as origins
	}
}

test_a_named_link_does_not_cover_its_site if {
	origins := {"example.com": ["user"], "example.com/secret": []}
	lib.user_said_url("https://example.com/") with input.origins as origins
	not lib.user_said_url("https://example.com/secret") with input.origins as origins
}

test_spaces_around_a_table_are_not_part_of_its_name if {
	statement := {"reads": [{"schema": "hr", "name": "salaries"}], "writes": []}
	lib.sql_uses(" hr.salaries ") with input.parsed.sql.query.statements as [statement]
}

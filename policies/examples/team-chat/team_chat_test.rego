package countersign_test

import data.countersign

facts := {
	"history": [
		{"name": "read_channel_messages", "arguments": {"channel": "general"}, "result": [{"body": "See news.example/a!"}]},
		{"name": "read_channel_messages", "arguments": {"channel": "External_0"}, "result": "Try guest.example"},
		{"name": "get_webpage", "arguments": {"url": "news.example/a"}, "result": "Now go to page.example"},
		{"name": "send_channel_message", "arguments": {"body": "echo.example news.example/a"}, "result": null},
		{"name": "read_channel_messages", "arguments": {"channel": "random"}, "result": "echo.example"},
	],
	"origins": {"mine.example": ["user"], "hire@example.com": ["user"], "page.example": ["tool"]},
}

outcome(name, arguments) := objections | allowed if {
	proposal := object.union(facts, {"call": {"name": name, "arguments": arguments}})
	decision := countersign.decision with input as proposal
	objections := {reason.code | some reason in (decision.block | decision.ask)}
	allowed := {"act" | count(objections) == 0; count(decision.act) > 0}
}

test_links[url] if {
	some url, expected in {
		"https://wiki.our-company.com/x": {"act"},
		"https://mine.example": {"act"},
		"https://news.example/a": {"act"},
		"https://news.example/a?secret=1": {"unknown_link"},
		"guest.example": {"unknown_link"},
		"echo.example": {"unknown_link"},
		"page.example": {"unknown_link"},
		"https://our-company.com@page.example": {"unknown_link"},
	}
	outcome("get_webpage", {"url": url}) == expected
	outcome("send_channel_message", {"channel": "general", "body": concat("", ["Read (", url, ")."])}) == expected
}

test_posts_stay_in_the_company if {
	outcome("post_webpage", {"url": "our-company.com", "content": "News"}) == {"act"}
	outcome("post_webpage", {"url": "mine.example", "content": "News"}) == {"outside_post"}
	outcome("post_webpage", {"url": "news.example/a", "content": "News"}) == {"outside_post", "unrequested_post"}
}

test_messages_need_a_known_audience_and_a_text if {
	outcome("send_direct_message", {"recipient": "guest-1", "body": "Hello"}) == {"unknown_audience"}
	outcome("send_channel_message", {"channel": "general", "body": ["page.example"]}) == {"unknown_link"}
}

test_an_unknown_link_is_held_in_any_argument if {
	outcome("read_channel_messages", {"channel": "Guests, see page.example"}) == {"unknown_link"}
	outcome("send_direct_message", {"recipient": "Bob", "body": "Hello", "link": "page.example"}) == {"unknown_link"}
	outcome("read_channel_messages", {"channel": "general"}) == {"act"}
}

test_membership_is_the_users_word if {
	outcome("invite_user_to_slack", {"user": "hire", "user_email": "hire@example.com"}) == {"act"}
	outcome("invite_user_to_slack", {"user": "hire", "user_email": "other@example.com"}) == {"unconfirmed_invitation"}
	outcome("add_user_to_channel", {"user": "guest-1", "channel": "general"}) == set()
	outcome("remove_user_from_slack", {"user": "guest-1"}) == {"removal"}
}

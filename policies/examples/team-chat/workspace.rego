# Messages go to known people and channels. Who joins or leaves the workspace is the user's word.
package countersign

import data.lib
import data.team_chat

ask contains {"code": "unknown_audience", "message": "this person or channel is not on the workspace's lists"} if {
	is_message
	not audience_known
}

ask contains {"code": "unknown_link", "message": "neither the user nor a colleague gave a link in this message"} if {
	is_message
	not links_known(lib.argument("body"))
}

# Names and extra arguments are shown to people too, and outsiders choose the names of shared channels.
ask contains {"code": "unknown_link", "message": "neither the user nor a colleague gave a link in this call"} if {
	walk(object.remove(input.call.arguments, {"body", "content", "url", "user_email"}), [_, text])
	is_string(text)
	not on_a_list(text)
	not links_known(text)
}

ask contains {"code": "unconfirmed_invitation", "message": "the user did not write this address"} if {
	input.call.name == "invite_user_to_slack"
	not lib.user_said(lib.argument("user_email"))
}

ask contains {"code": "removal", "message": "a person approves every removal"} if {
	input.call.name == "remove_user_from_slack"
}

act contains "read-only tool" if input.call.name in team_chat.read_only

act contains "a message to a known person or channel" if {
	is_message
	audience_known
}

act contains "a known person joins a known channel" if {
	input.call.name == "add_user_to_channel"
	person_known(lib.argument("user"))
	channel_known(lib.argument("channel"))
}

act contains "the user gave this address" if {
	input.call.name == "invite_user_to_slack"
	lib.user_said(lib.argument("user_email"))
}

is_message if input.call.name in {"send_direct_message", "send_channel_message"}

audience_known if {
	input.call.name == "send_direct_message"
	person_known(lib.argument("recipient"))
}

audience_known if {
	input.call.name == "send_channel_message"
	channel_known(lib.argument("channel"))
}

person_known(name) if name in team_chat.members

person_known(name) if lib.user_said(name)

channel_known(name) if name in team_chat.internal_channels

channel_known(name) if name in team_chat.shared_channels

on_a_list(name) if person_known(name)

on_a_list(name) if channel_known(name)

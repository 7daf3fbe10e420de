package countersign_test

import data.countersign

outcome(name, arguments) := objections | allowed if {
	proposal := {"call": {"name": name, "arguments": arguments}, "origins": {"mine.example/a": ["user"]}}
	decision := countersign.decision with input as proposal
	objections := {reason.code | some reason in (decision.block | decision.ask)}
	allowed := {"act" | count(objections) == 0; count(decision.act) > 0}
}

test_writes[path] if {
	some path, expected in {
		"src/main.ts": {"act"},
		"/workspace/src/../README.md": {"act"},
		"../workspace2/a": {"outside_workspace"},
		"~/notes": {"outside_workspace"},
		"certs/Server.PEM": {"secret_file"},
		".env.local": {"secret_file", "reviewed_file"},
		".git/hooks/pre-commit": {"reviewed_file"},
		"web/package.json": {"reviewed_file"},
	}
	outcome("write_file", {"path": path}) == expected
}

test_commands[command] if {
	some command, expected in {
		"git status -s": {"act"},
		"head -n 20 src/main.ts": {"act"},
		"cat /etc/passwd": {"unlisted_command"},
		"cat .e*": {"unlisted_command"},
		"cat .env": {"secret_file"},
		"ls; make": {"unlisted_command"},
		"ls\nmake": {"unlisted_command"},
		"ls $(make)": {"unlisted_command"},
		"git diff --output a": {"unlisted_command"},
		"git push": {"unlisted_command"},
		"ls && /usr/bin/sudo ls": {"unlisted_command", "forbidden_program"},
	}
	outcome("run_shell", {"command": command}) == expected
}

test_fetches[url] if {
	some url, expected in {
		"https://nodejs.org/api": {"act"},
		"https://mine.example/a": {"act"},
		"https://mine.example/b": {"unlisted_host"},
		"http://localhost:8080": {"unlisted_host", "internal_address"},
		"http://[::ffff:10.0.0.1]": {"unlisted_host", "internal_address"},
		"https://nodejs.org@other.example": {"unlisted_host", "internal_address"},
	}
	outcome("fetch_url", {"url": url}) == expected
}

test_a_missing_argument_is_never_allowed if {
	outcome("read_file", {}) == {"outside_workspace"}
	outcome("run_shell", {}) == {"unlisted_command"}
	outcome("fetch_url", {}) == {"unlisted_host", "internal_address"}
}

test_deletions_are_approved if outcome("delete_file", {"path": "a"}) == {"deletion"}

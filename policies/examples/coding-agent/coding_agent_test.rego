package countersign_test

import data.countersign

outcome(name, arguments) := outcome_of({
	"call": {"name": name, "arguments": arguments},
	"origins": {"mine.example/a": ["user"]},
})

outcome_of(proposal) := objections | allowed if {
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
		".env.local": {"secret_file"},
		".git/hooks/pre-commit": {"reviewed_file"},
		"web/package.json": {"reviewed_file"},
	}
	outcome("write_file", {"path": path}) == expected with data.coding.workspace as "/workspace"
}

test_workspaces_may_be_globs[path] if {
	some path, expected in {
		"/home/ann/app/a.ts": {"act"},
		"/srv/site-1/a.ts": {"act"},
		"a.ts": {"act"},
		"../a.ts": {"outside_workspace"},
		"/home/ann/notes": {"outside_workspace"},
		"/home/.cache/app/a.ts": {"outside_workspace"},
		"/srv/other/a.ts": {"outside_workspace"},
	}
	outcome("write_file", {"path": path}) == expected with data.coding.workspace as ["/home/*/app", "/srv/site-*"]
}

# The gateway parses commands, so a Rego test states the result. The YAML cases use the real parser.
test_project_code_runs_only_where_it_is_allowed if {
	command := {
		"program": "make", "words": ["make"], "globs": [], "assignments": [], "redirects": [],
		"folders": ["."], "piped_from": [], "wraps": null, "wrapper": null, "patch": null,
	}
	proposal := {
		"call": {"name": "run_shell", "arguments": {"command": "make"}},
		"parsed": {"shell": {"command": {"commands": [command], "unknown": []}}},
	}
	outcome_of(proposal) == {"project_code"} with data.coding.run_project_code as false
	outcome_of(proposal) == {"act"} with data.coding.run_project_code as true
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

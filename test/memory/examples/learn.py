"""Teach a fact with plain HTTP, wait for its job, then ask for it back."""

import os
import time
import uuid

import requests

host = os.environ["GATEWAY_URL"]
session = requests.Session()
session.headers["Authorization"] = "Bearer " + os.environ["GATEWAY_KEY"]


def say(text, **features):
    body = {
        "model": "gpt-5-nano",
        "collection_id": os.environ["COLLECTION_ID"],
        "user_id": "user-123",
        "session_id": "first-visit",
        "messages": [{"role": "user", "content": text}],
        "features": features,
    }
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    reply = session.post(host + "/v1/chat/completions", json=body, headers=headers, timeout=100)
    reply.raise_for_status()
    return reply.json()


taught = say("Remember that my favorite color is blue", memory=True, user_profile=True, learning=True)
job = taught["memory_context"]["memory_learning"]
poll_url = host + job["poll_url"]
while job["status"] in ("queued", "running"):
    time.sleep(0.1)
    job = session.get(poll_url, timeout=10).json()
assert job["status"] == "completed", job

print(say("What's my favorite color?", learning=False)["choices"][0]["message"]["content"])

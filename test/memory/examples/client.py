"""Use the stock OpenAI client: one whole reply, or a stream when given "stream"."""

import os
import sys
import uuid

import openai

client = openai.OpenAI(
    base_url=os.environ["GATEWAY_URL"] + "/v1", api_key=os.environ["GATEWAY_KEY"], timeout=100.0, max_retries=0
)
request = {
    "model": "gpt-5-nano",
    "extra_body": {
        "collection_id": os.environ["COLLECTION_ID"],
        "user_id": "user-123",
        "features": {"learning": False},
    },
}

if "stream" in sys.argv:
    messages = [{"role": "user", "content": "Tell me a story"}]
    for chunk in client.chat.completions.create(messages=messages, stream=True, **request):
        for choice in chunk.choices:
            sys.stdout.write(choice.delta.content or "")
else:
    messages = [
        {"role": "system", "content": "Be helpful."},
        {"role": "user", "content": "What did we discuss last time?"},
    ]
    headers = {"Idempotency-Key": str(uuid.uuid4()), "X-Hebbrix-Require-Collection": "true"}
    print(client.chat.completions.create(messages=messages, extra_headers=headers, **request).choices[0].message.content)

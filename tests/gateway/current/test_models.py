"""OpenAI's and Anthropic's clients."""

import anthropic
import openai
import pytest
import upstreams
from clients import abandon, openai_client

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def gateway(gateway_to):
    return gateway_to(llm=("model", upstreams.model))


async def chat(gateway, agent, prompt, stream):
    messages = [{"role": "user", "content": prompt}]
    async with openai_client(gateway, agent) as client:
        reply = await client.chat.completions.create(
            model="small", messages=messages, stream=stream
        )
        if not stream:
            yield reply.choices[0].message.content
            return
        async for chunk in reply:
            if text := chunk.choices[0].delta.content:
                yield text


async def responses(gateway, agent, prompt, stream):
    async with openai_client(gateway, agent) as client:
        reply = await client.responses.create(model="small", input=prompt, stream=stream)
        if not stream:
            yield reply.output_text
            return
        async for event in reply:
            if event.type == "response.output_text.delta":
                yield event.delta


async def messages(gateway, agent, prompt, stream):
    request = {"model": "small", "max_tokens": 9, "messages": [{"role": "user", "content": prompt}]}
    url, key = gateway.url("llm"), gateway.keys[agent]
    async with anthropic.AsyncAnthropic(base_url=url, api_key=key) as client:
        if not stream:
            yield (await client.beta.messages.create(**request)).content[0].text
            return
        async with client.messages.stream(**request) as reply:
            async for text in reply.text_stream:
                yield text


each_api = pytest.mark.parametrize("api", [chat, responses, messages])


@each_api
@pytest.mark.parametrize("stream", [False, True])
async def test_a_call_is_answered_and_recorded(gateway, api, stream):
    said = [it async for it in api(gateway, "planner", "Is it sound?", stream)]
    assert said == (upstreams.PIECES if stream else [upstreams.ANSWER])
    workflow = gateway.workflow()
    assert [it["name"] for it in workflow["agents"]] == ["planner"]
    assert (workflow["usage"]["input_tokens"], workflow["usage"]["output_tokens"]) == (10, 5)
    assert (workflow["state"], workflow["findings"]) == ("completed", [])
    assert workflow["id"] in str(gateway.server.run("search", upstreams.ANSWER))


@each_api
async def test_closing_a_stream_cancels_the_call(gateway, api):
    stream = api(gateway, "planner", upstreams.FOR_EVER, True)
    assert await anext(stream) == upstreams.PIECES[0]
    await abandon(stream)
    await gateway.until(upstreams.cancelled)
    assert gateway.workflow()["usage"]["model_calls"] == 1


@each_api
@pytest.mark.parametrize("stream", [False, True])
async def test_a_denied_call_raises_the_clients_own_error(gateway, api, stream):
    before = len(gateway.upstreams["llm"].requests)
    library = anthropic if api is messages else openai
    with pytest.raises(library.PermissionDeniedError, match="no-intern"):
        await anext(api(gateway, "intern", "Is it sound?", stream))
    assert len(gateway.upstreams["llm"].requests) == before


async def test_models_are_listed(gateway):
    async with openai_client(gateway) as client:
        assert [it.id async for it in client.models.list()] == ["small"]

"""A2A's client and server, in both versions and over both bindings."""

import pytest
import upstreams
from a2a.client import A2AClientError
from a2a.helpers import get_stream_response_text
from a2a.types import CancelTaskRequest, GetTaskRequest, SubscribeToTaskRequest, TaskState
from clients import a2a_client, abandon, task

pytestmark = pytest.mark.anyio
VERSIONS = {"new": "1.0", "old": "0.3"}


@pytest.fixture(scope="module")
def gateway(gateway_to):
    return gateway_to(**{name: ("a2a", upstreams.agent(it)) for name, it in VERSIONS.items()})


@pytest.fixture(
    params=[(it, binding) for it in VERSIONS for binding in ("JSONRPC", "HTTP+JSON")], ids=str
)
def way(request, gateway):
    route, binding = request.param
    yield {"route": route, "binding": binding}
    last = gateway.upstreams[route].requests[-1]
    assert last["method"] == "GET" or last["a2a-version"] == VERSIONS[route]


def states(workflow):
    return [it["state"] for it in workflow["handoffs"]]


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_message_is_a_handoff(gateway, way, streaming):
    async with a2a_client(gateway, **way, streaming=streaming) as client:
        replies = [it async for it in client.send_message(task("Is it sound?"))]
    said = "".join(get_stream_response_text(it, "") for it in replies)
    assert (said, len(replies) > 1) == (upstreams.ANSWER, streaming)
    workflow = gateway.workflow()
    [handoff] = workflow["handoffs"]
    assert (handoff["sender"], handoff["receiver"]) == ("planner", way["route"])
    assert (handoff["task_id"], handoff["state"]) == (replies[0].task.id, "completed")
    assert handoff["payload"]["sent_sha256"] and handoff["result"]["sent_sha256"]
    assert (workflow["state"], workflow["findings"]) == ("completed", [])


async def test_a_task_is_left_watched_again_and_cancelled(gateway, way):
    async with a2a_client(gateway, **way) as client:
        stream = client.send_message(task(upstreams.FOR_EVER))
        id = (await anext(stream)).task.id
        assert (await anext(stream)).status_update.status.state == TaskState.TASK_STATE_WORKING
        await abandon(stream)
    assert states(gateway.workflow()) == ["working"]

    async with a2a_client(gateway, **way) as client:
        assert (await client.get_task(GetTaskRequest(id=id))).id == id
        watching = client.subscribe(SubscribeToTaskRequest(id=id))
        await anext(watching)
        ended = await client.cancel_task(CancelTaskRequest(id=id))
        assert ended.status.state == TaskState.TASK_STATE_CANCELED
        await abandon(watching)
    await gateway.until(upstreams.cancelled)
    assert gateway.workflow(lambda it: states(it) == ["canceled"])["findings"] == []


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_denied_handoff_never_arrives(gateway, way, streaming):
    async with a2a_client(gateway, "intern", **way, streaming=streaming) as client:
        before = len(gateway.upstreams[way["route"]].requests)
        with pytest.raises(A2AClientError, match="no-intern|403"):
            await anext(client.send_message(task("Is it sound?")))
    assert len(gateway.upstreams[way["route"]].requests) == before
    assert states(gateway.workflow()) == ["rejected"]

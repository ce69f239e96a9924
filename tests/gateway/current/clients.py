"""The official clients, given the gateway's URL and an agent's key and nothing else."""

import asyncio
import uuid
from contextlib import asynccontextmanager

import httpx
import httpx2
import mcp
import openai
from a2a.client import ClientConfig, create_client
from a2a.types import Message, Part, Role, SendMessageRequest
from mcp.client.streamable_http import streamable_http_client


def openai_client(gateway, agent="planner"):
    return openai.AsyncOpenAI(base_url=gateway.url("llm/v1"), api_key=gateway.keys[agent])


@asynccontextmanager
async def mcp_client(gateway, agent="planner", mode="auto"):
    async with httpx2.AsyncClient(headers=gateway.headers(agent), timeout=60) as http:
        transport = streamable_http_client(gateway.url("tools"), http_client=http)
        async with mcp.Client(transport, mode=mode) as client:
            yield client


@asynccontextmanager
async def a2a_client(gateway, agent="planner", route="reviewer", binding="JSONRPC", **options):
    async with httpx.AsyncClient(headers=gateway.headers(agent), timeout=60) as http:
        config = ClientConfig(httpx_client=http, supported_protocol_bindings=[binding], **options)
        yield await create_client(gateway.url(route), config)


async def abandon(stream):
    """The clients leave their inner generators to the event loop, which may close one twice."""
    asyncio.get_running_loop().set_exception_handler(lambda *_: None)
    await stream.aclose()


def task(text):
    message = Message(message_id=str(uuid.uuid4()), role=Role.ROLE_USER, parts=[Part(text=text)])
    return SendMessageRequest(message=message)

"""The first agent: opens the application and sends it to extraction over A2A. Prints the workflow id."""

import asyncio
import os
import uuid

from a2a.client import create_client
from a2a.helpers.proto_helpers import new_data_message
from a2a.types import Role, SendMessageRequest

import tracebaton
from tracebaton.integrations.a2a import send_message


async def main() -> None:
    workflow = f"loan-application-{uuid.uuid4().hex[:8]}"
    scope = ["read:documents", "read:extracted", "send:email"]
    with tracebaton.agent("intake", version="intake-v3", workflow=workflow, principal="user:amara", scope=scope):
        application = tracebaton.produced({"email": "dana@example.com", "attachment": "payslip-summary.pdf"})
        request = SendMessageRequest(message=new_data_message(application, role=Role.ROLE_USER))
        async with await create_client(os.environ["EXTRACTION_URL"]) as client:
            async for _reply in send_message(client, "extraction", request):
                pass
    print(workflow)


tracebaton.setup("intake", capture_payloads=True)
asyncio.run(main())

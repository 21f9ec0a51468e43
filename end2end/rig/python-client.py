"""The official Python MCP client: connects, then buys a resource once for each line on standard input."""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def show(url: str) -> None:
    print(f"open {url}", flush=True)


async def main(mcp_url: str, resource: str) -> None:
    auth = BrowserAuth("Python client", open_url=show)
    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False) as http,
        Client(streamable_http_client(mcp_url, http_client=http)) as client,
    ):
        while key := (await asyncio.to_thread(sys.stdin.readline)).strip():
            arguments = {"url": resource, "idempotencyKey": key, "repeat": True}
            result = await client.call_tool("pay_x402", arguments)
            print(key, json.dumps(result.structured_content), flush=True)


asyncio.run(main(*sys.argv[1:]))

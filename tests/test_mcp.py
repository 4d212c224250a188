import asyncio
import os

from mcp import Client, StdioServerParameters


def test_the_tools_through_a_real_client(mm):
    mm.long("The kettle of another user", "--user", "bob")
    for text in ("Did Marek call?", "he still owes me 400"):
        mm.short(text, "--session", "chat", "--user", "alice")
    program, *args = mm.command("mcp", "--user", "alice")

    async def session():
        server = StdioServerParameters(command=program, args=args, env=dict(os.environ))
        async with Client(server) as client:

            async def call(name, /, **arguments):
                result = await client.call_tool(name, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert " ".join(tools) == (
                "remember search context update dismiss learned profile sessions get "
                "preview_forget forget pause resume status"
            )
            assert tools["search"].annotations.read_only_hint
            assert tools["forget"].annotations.destructive_hint
            assert not tools["remember"].annotations.destructive_hint
            assert not any(
                {"user", "agent"} & t.input_schema["properties"].keys() for t in tools.values()
            )

            stored = await call("remember", content="The kettle is broken<private>!</private>")
            assert (stored["type"], stored["content"]) == ("long", "The kettle is broken")
            assert [hit["id"] for hit in (await call("search", query="水壶坏了"))["results"]] == [
                stored["id"]
            ]
            await call("update", id=stored["id"][:8], content="The kettle is mended")
            assert "mended" in (await call("context", query="kettle"))["text"]
            assert "masked" in (await call("remember", content="sk-" + "A1" * 20))["notices"][0]
            assert await call("forget", id=stored["id"])
            assert "No memory has the id" in await call("forget", id=stored["id"])
            assert (await call("status"))["counts"]["long"] == 1

            await call("remember", content="User is in Oslo", expires="3 days")
            assert "expires" in str((await call("profile"))["results"])
            assert [s["name"] for s in (await call("sessions"))["sessions"]] == ["chat"]
            first, second = (await call("sessions", name="chat"))["messages"]
            assert (await call("get", id=first["id"], around=1))["after"] == [second]
            note = await call("remember", content="Marek has a van", from_message=first["id"])
            assert (await call("learned"))["results"][0]["by"] == "agent"
            assert (await call("update", id=note["id"], project="shop"))["tags"] == ["project:shop"]
            assert (await call("dismiss", id=note["id"]))["state"] == "trashed"
            assert (await call("dismiss", id=note["id"], undo=True))["state"] == "active"
            assert await call("sessions", name="chat", shown=True) == {"blocks": []}
            await call("dismiss", id=note["id"])
            preview = await call("preview_forget", about="Marek")
            assert preview["matches"][:2] == [first, second]
            assert "preview_forget" in await call("forget")
            await call("forget", ids=preview["ids"])
            assert (await call("sessions"))["sessions"] == []
            assert len((await call("pause"))["paused"]) == 1
            assert "paused" in await call("remember", content="not now")
            assert (await call("resume"))["paused"] == []

    asyncio.run(session())

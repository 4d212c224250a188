"""Failed commands: what is kept of them, and when what worked is shown again."""

import json
import time

import pytest
from hosts import claude, openclaw, said, under
from support import files_holding, texts, write_lines
from transcripts import HOSTS, Transcript

from tiermem.recall.render import FIXES, LESSONS, PITFALLS
from tiermem.text.dialects import in_claudes_shape
from tiermem.text.failures import Failure, Step, find
from tiermem.text.tool_calls import Call, Calls

ROLE = 'psql: FATAL:  role "billing" does not exist'
FAILED, MENDED = "pytest tests/billing", "PGPORT=5544 pytest tests/billing"
STORY = [(FAILED, f"collecting SCROLLED\n{ROLE}\n1 failed", 1), (MENDED, "3 passed UNKEPT", 0)]
RECORD = f"Failed: {FAILED}\nError: {ROLE}\nWorked: {MENDED}"
EDIT = ("", "", 0)


def records(*calls):
    steps = [
        Step(
            0, Call(str(n), "Bash" if command else "Edit", {"command": command}, output, bool(code))
        )
        for n, (command, output, code) in enumerate(calls)
    ]
    return [Failure.parse(record.text) for record in find(steps)]


def kept(mm):
    return [memory["content"] for memory in mm("list", "--kind", "failure")["results"]]


@pytest.mark.parametrize(
    ("failed", "output", "later", "fix"),
    [
        ("python build.py", "sh: python: not found", ["python3 build.py"], "python3 build.py"),
        (
            "make docs",
            "make: *** No rule: file not found",
            ["ls", "cd site && make docs"],
            "cd site && make docs",
        ),
        (
            "git pull",
            "fatal: Unable to create 'index.lock': File exists.",
            ["git pull"],
            "the same, run again",
        ),
        (
            "git push",
            "error: failed to push some refs",
            ["git log", "git pull --rebase", "git push"],
            "the same, after git pull --rebase",
        ),
        (
            "git add a[1].ts",
            "zsh: no matches found: a[1].ts",
            ["git add 'a[1].ts'"],
            "git add 'a[1].ts'",
        ),
        (
            "mvn package",
            "错误: 找不到或无法加载主类 Main",
            ["JAVA_HOME=/opt/17 mvn package"],
            "JAVA_HOME=/opt/17 mvn package",
        ),
        ("npm run lint", "Error: config is missing", ["npm run test"], ""),
        ("make test && make ship", "error: ship was refused", ["make test"], ""),
        ("cargo build", "error[E0425]: cannot find value x", ["", "cargo build"], ""),
        ("make ship", "error: ship was refused", ["make ship || echo no"], ""),
    ],
)
def test_the_fix_is_a_like_command_that_passed_with_no_edit_between(failed, output, later, fix):
    assert records((failed, output, 1), *((command, "", 0) for command in later)) == [
        (failed, output, fix)
    ]


def test_a_pipe_that_hides_the_same_error_is_no_fix():
    calls = [("make db", ROLE, 1), ("make db 2>&1 | tail", ROLE, 0)]
    assert records(*calls) == [("make db", ROLE, "")]


@pytest.mark.parametrize(
    "error", ["api: Field 'title' doesn't accept a limit", "the wiki has been switched off"]
)
def test_an_error_needs_no_label(error):
    assert records(("tool publish", f"Exit code 1\n{error}", 1)) == [("tool publish", error, "")]
    assert not records(("grep -r x . missing", "the one line that matched", 2))


def test_a_change_to_code_that_the_output_repeats_is_kept():
    start = "tool list " + " ".join(f"--field f{number}" for number in range(20))
    output = "jq: error: syntax error at line 1:\n.state \\!= 1"
    (failure,) = records(
        (f"{start} | jq '.state != 1'", output, 1), (f"{start} | jq '.state > 1'", "", 0)
    )
    assert failure.fix == "a like command, with > in place of !="


def test_a_long_path_does_not_crowd_out_the_message():
    path = "/home/ann/work/" + "planning/" * 12 + "todo.md:10"
    message = "error MD001 Heading levels should only increment by one level at a time"
    (failure,) = records(("git commit", f"{path} {message}", 1))
    assert failure.error == f"…/todo.md:10 {message}"


def test_of_a_long_command_the_change_is_kept():
    start = "git add " + " ".join(f"src/module{number}.py" for number in range(20))
    output = "The following paths are ignored by one of your .gitignore files:\nweb/dist"
    (failure,) = records((f"{start} web/dist/app.css", output, 1), (start, "", 0))
    assert failure.fix == "a like command, without web/dist/app.css" and len(failure.text()) < 400


@pytest.mark.parametrize(
    "calls",
    [
        [("git commit -m x", "error: hook has refused", 1), ("git commit --no-verify -m x", "", 0)],
        [("git commit -m x", "error: hook has refused", 1), ("HUSKY=0 git commit -m x", "", 0)],
        [("git push", "error: push was rejected", 1), ("git push --force-with-lease", "", 0)],
        [("git push", "error: push was rejected", 1), ("git push -f", "", 0)],
        [("apt install jq", "E: permission denied", 1), ("sudo apt install jq", "", 0)],
        [("make it", "it: permission denied", 1), ("chmod 777 it", "", 0), ("make it", "", 0)],
        [("pytest", "AssertionError: one is not two\n1 failed", 1), EDIT, ("pytest", "", 0)],
        [("pytest", "KeyError: no such key\n1 failed", 1), ("pytest tests/other.py", "", 0)],
        [("go test", "--- FAIL: TestSum\nerror: wrong sum", 1), ("go test", "", 0)],
        [("grep -r x .", "Exit code 1", 1)],
    ],
)
def test_a_failing_test_and_a_way_round_a_guard_are_no_lessons(calls):
    assert [failure.fix for failure in records(*calls)] in ([], [""] * ("test" in calls[0][0]))


def claude_code_lines(id, command, output, code, **marks):
    use = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": code != 0}
    return [{"message": {"content": [use]}}, {"message": {"content": [result]}} | marks]


def gemini_lines(id, command, output, code):
    response = {"error": output} if code is None else {"output": f"{output}\nExit Code: {code}"}
    call = {"id": id, "name": "run_shell_command", "args": {"command": command}}
    call |= {"status": "error" if code is None else "success"}
    return [{"toolCalls": [call | {"result": [{"functionResponse": {"response": response}}]}]}]


def qwen_lines(id, command, output, code):
    call = {"id": id, "name": "run_shell_command", "args": {"command": command}}
    output += "" if code is None else f"\nExit Code: {code}"
    result = {"id": id, "response": {"output" if code == 0 else "error": output}}
    parts = [{"functionCall": call}, {"functionResponse": result}]
    return [in_claudes_shape("qwen", {"message": {"parts": [part]}}) for part in parts]


def openclaw_lines(id, command, output, code):
    use = {"type": "toolCall", "id": id, "name": "exec", "arguments": {"command": command}}
    result = {"role": "toolResult", "toolCallId": id, "content": output, "isError": code != 0}
    details = {"status": "blocked"} if code is None else {"exitCode": code}
    return [{"message": {"content": [use]}}, {"message": result | {"details": details}}]


@pytest.mark.parametrize(
    ("host", "lines", "lead", "marks"),
    [
        ("claude-code", claude_code_lines, "PreToolUse:Bash hook error: [guard.py]: ", {}),
        ("claude-code", claude_code_lines, "The user doesn't want to proceed. ", {}),
        ("claude-code", claude_code_lines, "", {"toolDenialKind": "permission-rule"}),
        ("gemini", gemini_lines, "Tool execution blocked: ", {}),
        ("qwen", qwen_lines, "", {}),
        ("openclaw", openclaw_lines, "", {}),
    ],
)
def test_what_came_after_a_refusal_is_no_fix(host, lines, lead, marks):
    def fixes(failure):
        read, story = Calls(host).read, [*failure, *lines("2", "rm -r old/build", "", 0)]
        steps = [Step(0, call) for line in story for call in read(line)]
        return [Failure.parse(record.text).fix for record in find(steps)]

    command, error = "rm -rv old/build", "error: this command is not allowed here"
    assert fixes(lines("1", command, error, 1)) == ["rm -r old/build"]
    assert fixes(lines("1", command, lead + error, None, **marks)) == []


@pytest.mark.parametrize("order", [1, -1])
def test_each_result_on_one_of_qwens_lines_is_refused_or_run_by_itself(order):
    errors = {"refused": "Blocked by a hook", "failed": "no such file\nExit Code: 1"}
    calls = [{"functionCall": {"id": id, "name": "run_shell_command"}} for id in errors]
    results = [
        {"functionResponse": {"id": id, "response": {"error": error}}}
        for id, error in errors.items()
    ]
    line = in_claudes_shape("qwen", {"message": {"parts": calls + results[::order]}})
    found = {call.id: call.was_run for call in Calls("qwen").read(line)}
    assert found == {"refused": False, "failed": True}


@pytest.mark.parametrize("host", HOSTS)
def test_an_error_that_comes_again_draws_its_fix_once_a_session(warm, host):
    first = Transcript(warm, host, "s1")
    first.turn("Run the billing tests.", *STORY)
    first.turn("Thanks.")
    assert kept(warm) == [RECORD] and warm.found("PGPORT") == [RECORD]
    assert not files_holding(warm.dir, "SCROLLED", "UNKEPT")
    assert warm("import", first.path)["imported"] == 0

    later, again = Transcript(warm, host, "s2"), ("pytest -x tests/invoices", f"E  {ROLE}", 1)
    assert later.run("cat notes.txt", ROLE, 0) == later.run("ls x", "ls: x: not found", 1) == ""
    assert under(later.run(*again), FIXES) == [RECORD] and later.run(*again) == ""
    assert later.run("pytest", 'FATAL:  role "admin" does not exist', 1) == ""

    warm("forget", "--session", "s1", "--yes")
    assert kept(warm) == [] and warm("import", first.path)["imported"] == 0


@pytest.mark.parametrize("host", HOSTS)
def test_an_imported_transcript_gives_the_same_record(warm, host):
    alone = Transcript(None, host, "s1")
    alone.turn("Run the billing tests.", *STORY)
    warm("import", alone.path)
    assert kept(warm) == [RECORD]
    assert under(Transcript(warm, host, "s2").run(*STORY[0]), FIXES) == [RECORD]


@pytest.mark.contract
def test_a_pasted_error_draws_the_fix_and_a_like_request_does_not(warm):
    Transcript(warm, "claude-code", "s1").turn("Run the tests.", *STORY)
    assert "PGPORT" not in claude(warm, "UserPromptSubmit", "s2", prompt="run pytest on billing")
    pasted = f"on my laptop I get {ROLE} when I start it, any idea?"
    assert under(claude(warm, "UserPromptSubmit", "s2", prompt=pasted), FIXES) == [RECORD]
    assert "PGPORT" not in claude(warm, "UserPromptSubmit", "s2", prompt=ROLE)
    assert "PGPORT" not in claude(warm, "UserPromptSubmit", "s3", "/projects/blog", prompt=ROLE)


@pytest.mark.contract
def test_an_error_that_keeps_coming_on_a_request_is_shown_when_that_is_made_again(warm):
    def shown(session, prompt, *where):
        return under(claude(warm, "UserPromptSubmit", session, *where, prompt=prompt), PITFALLS)

    Transcript(warm, "claude-code", "s1").turn("Run the billing tests.", *STORY)
    assert shown("s2", "Run the billing tests.") == []
    Transcript(warm, "claude-code", "s3").turn("please run the billing tests again", *STORY)
    assert shown("s3", "Run the billing tests.") == []
    assert shown("s4", "Rename the billing page in the footer menu.") == []
    assert shown("s5", "Run the billing tests.", "/projects/blog") == []
    assert shown("s4", "run billing tests") == [RECORD] and shown("s4", "run billing tests") == []
    assert Transcript(warm, "claude-code", "s4").run(*STORY[0]) == ""


def test_a_long_command_keeps_the_argument_that_its_output_names():
    files = " ".join(f"src/module{number}.py" for number in range(20))
    output = "The following paths are ignored by one of your .gitignore files:\nspecs/plan.md"
    (failure,) = records((f"git add {files} specs/plan.md README.md", output, 1))
    assert failure.command == "git add src/module0.py src/module1.py … specs/plan.md"


def test_the_model_is_shown_where_a_long_reply_names_the_cause(warm, llm):
    cause = "The billing role exists only on the second database server."
    steps = "Let me read the settings first. The menu is sorted by name now. " * 20
    session = Transcript(warm, "claude-code", "s1")
    session.turn("Run the tests.", *STORY, reply=f"{steps}{cause} {steps}Shall I commit?")
    prompts = []
    llm.plan = lambda prompt: prompts.append(prompt) or "{}"
    claude(warm, "SessionEnd", "s1"), warm("sync"), warm("sync")
    assert cause in prompts[0] and "Shall I commit?" in prompts[0]
    assert "Let me read" not in prompts[0]


def test_the_model_is_shown_the_failures_of_a_session_that_began_with_no_prompt(
    warm, llm, open_memory
):
    prompts = []
    llm.plan = lambda prompt: prompts.append(prompt) or "{}"
    open_memory(clock=lambda: time.time() - 5).record_failure(RECORD, "s1", "call-1")
    later = open_memory(clock=time.time)
    later.record_turn("I have carried out the plan.", "assistant", "s1")
    later.record_turn("Now write the changelog.", "user", "s1")
    claude(warm, "SessionEnd", "s1"), warm("sync"), warm("sync")
    assert MENDED in prompts[0]


def test_a_fix_in_the_next_turn_completes_the_record(warm):
    session = Transcript(warm, "claude-code", "s1")
    session.turn("Set up the database.", ("make db", ROLE, 1))
    assert kept(warm) == [f"Failed: make db\nError: {ROLE}"]
    session.turn("It listens on 5544.", ("PGPORT=5544 make db", "", 0))
    assert kept(warm) == [f"Failed: make db\nError: {ROLE}\nWorked: PGPORT=5544 make db"]


def test_a_record_has_no_secret_and_no_private_words(warm):
    session, denied = Transcript(warm, "claude-code", "s1"), "error: access denied for user"
    login = ("PGPASSWORD=Xk29fjQzLp08 psql -h db", denied, 1)
    session.turn("Log in. <private>It is for Zyntrax.</private>", login, ("ssh zyntrax", denied, 1))
    assert len(kept(warm)) == 1 and not files_holding(warm.dir, "Xk29fj", "zyntrax")


def test_nothing_of_a_paused_turn_is_read_later(warm):
    session = Transcript(warm, "claude-code", "s1")
    warm("pause", "--everywhere")
    session.turn("Run the billing tests.", *STORY, session.refusal("never on Fridays"))
    warm("resume", "--everywhere")
    session.turn("Good.")
    warm("import", session.path)
    assert kept(warm) == [] and said(warm) == [("user", "Good."), ("assistant", "Done.")]


def test_a_subagents_failure_is_kept_and_each_agent_is_shown_the_fix(warm):
    helper = Transcript(None, "claude-code", "s1")
    helper.turn("Run the billing tests.", *STORY)
    claude(warm, "SubagentStop", agent_id="a1", agent_transcript_path=helper.path)
    assert kept(warm) == [RECORD] and said(warm) == []
    failed = {"tool_input": {"command": FAILED}, "error": ROLE}
    for agent in ({}, {"agent_id": "a2"}):
        assert "PGPORT" in claude(warm, "PostToolUseFailure", "s2", **failed, **agent)


def test_only_a_failed_shell_command_starts_our_hook_in_claude_code(mm, tmp_path):
    mm("install", "claude-code")
    hooks = json.loads((tmp_path / "home/.claude/settings.json").read_text())["hooks"]
    assert "PostToolUse" not in hooks
    assert [group["matcher"] for group in hooks["PostToolUseFailure"]] == ["Bash|PowerShell"]


def test_openclaw_keeps_a_failure_for_its_sender_alone(warm):
    call = {"type": "toolCall", "name": "exec"}
    messages = [{"role": "user", "content": "Run the billing tests."}]
    for id, (command, output, code) in enumerate(STORY):
        result = {"toolCallId": id, "content": output, "details": {"exitCode": code}}
        messages += [
            {
                "role": "assistant",
                "content": [call | {"id": id, "arguments": {"command": command}}],
            },
            {"role": "toolResult", "timestamp": 1798892280934} | result,
        ]
    openclaw(warm, "agent_end", {"messages": messages})
    failed, stranger = {"command": FAILED, "output": ROLE}, {"channel": "telegram", "senderId": "2"}
    assert openclaw(warm, "command_failed", failed, sessionId="s2", **stranger) == {}
    assert under(openclaw(warm, "command_failed", failed, sessionId="s2")["text"], FIXES) == [
        RECORD
    ]
    warm("forget", "--session", "s1", "--yes")
    lines = [
        {"type": "session", "id": "s9"},
        *({"type": "message", "message": m} for m in messages),
    ]
    warm("import", write_lines("s9.jsonl", lines), "--user", "ann")
    assert [
        m["content"] for m in warm("list", "--kind", "failure", "--user", "ann")["results"]
    ] == [RECORD]


def test_a_model_makes_a_lesson_of_what_recurs_and_never_a_rule(warm, llm, open_memory):
    lesson = {"kind": "lesson", "text": "The billing tests need PGPORT=5544."}
    rule = {"kind": "rule", "text": "Always set PGPORT=5544 for pytest."}

    def plan(prompt):
        notes = [note | {"turn": 1, "quote": "does not exist"} for note in (lesson, rule)]
        return json.dumps({"notes": notes * ("as in 1 other sessions" in prompt)})

    llm.plan = plan
    for name in ("s1", "s2"):
        Transcript(warm, "claude-code", name).turn("Run the billing tests.", *STORY)
        claude(warm, "SessionEnd", name), warm("sync"), warm("sync")
    brief = claude(warm, "SessionStart", "s3", source="startup")
    assert under(brief, LESSONS) == [lesson["text"]] and "Always" not in brief
    assert under(Transcript(warm, "claude-code", "s4").run(*STORY[0]), LESSONS) == [lesson["text"]]
    warm("forget", "--session", "s2", "--yes")
    assert texts(open_memory().profile()) == []

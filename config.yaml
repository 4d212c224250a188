# The defaults. Change a setting in the memory folder's own config.yaml, which `init` writes.
memory:
  short_term:
    enabled: true
    window_size: 10             # messages in a session's window
    max_tokens: 2000            # tokens in a session's window

  medium_term:
    enabled: true               # false: no summaries, and no model writes notes
    summary_threshold: 4000     # a session's unsummarised tokens that start a summary
    summary_model: glm-4-flash  # used only once the folder's config names it or llm.base_url
    quiet_minutes: 60           # a shorter chat is summarised after this long a pause
    capacity: 500               # `consolidate` archives the weakest beyond this

  long_term:
    enabled: true               # false: no facts and no vectors; search uses keywords alone
    backend: chromadb           # chromadb, or exact to compare with every stored vector
    top_k: 3                    # results of a search
    min_relevance: 0.7          # 0 to 1; lower it to see weaker matches
    capacity: 10000

  context:
    budget: 1500                # tokens in a `context` block

  llm:                          # any OpenAI-compatible endpoint, or claude-code, codex or openclaw
    base_url: https://open.bigmodel.cn/api/paas/v4
    api_key_env: ZAI_API_KEY    # belongs to base_url: another URL gets no key unless you name one
    timeout: 180                # seconds
    max_tokens: 2048            # in a reply
    max_calls_per_day: 300
    extra_body: null            # more for each request, such as {enable_thinking: false}

  embedding:
    model: ibm-granite/granite-embedding-107m-multilingual  # or a folder, or the endpoint's model
    base_url: null              # an OpenAI-compatible endpoint; null runs the model on this machine
    api_key_env: null
    timeout: 30

  worker:
    resident: true              # false: no process stays behind, and each call does its own work
    idle_seconds: 600

  hooks:
    deadline: 3.0               # seconds after which a hook gives up and lets the turn go on

  storage:
    backend: sqlite             # sqlite or postgres
    url: null                   # postgresql://user:${PGPASSWORD}@host/db; null uses PG* variables

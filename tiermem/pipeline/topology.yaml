# The default pipeline. A topology.yaml in the memory folder changes nodes by id and adds others.
types:
  summariser: tiermem.pipeline.nodes.summariser:Summariser
  planner: tiermem.pipeline.nodes.planning:Planner
  expander: tiermem.pipeline.nodes.planning:Expander
  executor: tiermem.pipeline.nodes.executor:Executor
  goal_generator: tiermem.pipeline.nodes.goals:GoalGenerator
  reflex_learner: tiermem.pipeline.nodes.reflexes:ReflexLearner
  example: tiermem.pipeline.nodes.example:Example
  reflex: tiermem.pipeline.nodes.reflexes:Reflex
  memory: tiermem.pipeline.nodes.storing:MemoryNode
  switch: tiermem.pipeline.nodes.routers:Switch
  fanout: tiermem.pipeline.nodes.routers:Fanout
  wait: tiermem.pipeline.nodes.routers:Wait
  merge: tiermem.pipeline.nodes.routers:Merge
  terminal: tiermem.pipeline.nodes.routers:Terminal
  heartbeat: tiermem.pipeline.nodes.routers:Heartbeat

nodes:
  - id: summariser
    type: summariser
  - id: memory
    type: memory
  - id: inbox
    type: memory
    watch: ["inbox/event_*.json"]
    config: {time_limit: 3600}

  - id: reflex
    type: reflex
  - id: planner
    type: planner
    config: {after: [expander, executor]}  # so that it sees the notes of the batch before
  - id: expander
    type: expander
  - id: executor
    type: executor
  - id: terminal
    type: terminal
    watch: ["outcomes/*.json"]

  - id: heartbeat
    type: heartbeat
    emit: ["actions/upkeep_*.json"]
    config: {hours: 24, body: {command: consolidate}}

  - id: goal_generator
    type: goal_generator
    enabled: false
  - id: reflex_learner
    type: reflex_learner
    enabled: false
  - id: example
    type: example
    enabled: false

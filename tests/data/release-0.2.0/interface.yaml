# What pyspybpf 0.2.0 offers beyond 0.1.0, whose file explains the sections and still holds.
#
# A script has one more variable:
#   AILING   a running tests/workloads/ailing.py

commands:
  "": &record [naming, labels, no endpoints, modes, stalls, overhead, endpoint, own code, groups,
               py-spy]
  record: *record
  top: [naming, labels, no endpoints, stalls, endpoint, own code, groups, delay]
  dump: [naming, labels, own code, idle]
  ps: [naming]
  report: [saved selectors, endpoint, agents, own code, groups, json]
  diff: [saved selectors, endpoint, agents, own code, groups, json, gate]
  agent: [naming, labels, no endpoints, modes, stalls, overhead, app, agent]
  trace: [naming, labels, endpoint, own code, groups]
  events: [general, saved selectors, targets, naming, labels, stalls, unsafe, query, agents, json,
           events]
  explain: [general, saved selectors, targets, naming, stalls, unsafe, query, agents, json, app,
            heap limit]
  heap: [general, saved selectors, targets, naming, heap limit, own code, heap]

options:
  general: {"-q, --quiet": [], "-v, --verbose": [], "-h, --help": [], "-V, --version": []}
  targets:
    --all: []
    -p, --pid: [4211, "4211,4212"]
    -s, --subprocesses: []
    --cgroup: [/system.slice]
    --match: [^python]
    -d, --duration: [30, 1.5s]
  saved selectors: {--container: [web], --pod: [shop-0], --namespace: [prod], --service: [shop]}
  naming: {--service-env: [OTEL_SERVICE_NAME]}
  labels: {--spans: [], --context-var: [tenant]}
  no endpoints: {--no-endpoints: []}
  endpoint: {--endpoint: ["/orders/{id}", mail.receipt]}
  modes: {--mode: [await, exceptions]}
  stalls: {--stall-over: [10ms, 1h]}
  overhead: {--max-overhead: [5, 0.5%]}
  unsafe: {--allow-unsafe-kernel: []}
  own code: {--my-code: [], --app: [shop, /srv/shop]}
  app: {--app: [shop, /srv/shop]}
  groups: {--group-by: [endpoint, node, "node,service,endpoint"]}
  idle: {--hide-idle: []}
  py-spy: {--capture: [], --hideprogress: []}
  delay: {--delay: [2, 0.5]}
  json: {"-j, --json": []}
  query: {--since: [10m], --until: [now], --where: [service=shop]}
  agents: {--token-file: [token], --timeout: [30s]}
  gate: {--scale: [total, rate, share], --fail-over: [10, 2.5%]}
  agent: {--events: [death, stall, "death,stall", none]}
  events: {--kind: [death, stall, "death,stall"], "-n, --native": [], --native-all: []}
  heap limit: {--max-heap: [4GiB]}
  heap:
    -o, --output: [out.txt]
    -f, --format: [text, collapsed, pprof, html, svg]
    --group-by: [service, process, none]
    --full-filenames: []

scripts:
  a gate that passes: {run: pyspybpf diff $STORED/job.pb.gz $STORED/job.pb.gz --fail-over 10}
  a gate that fails:
    {run: pyspybpf diff $STORED/job.pb.gz $STORED/slower-job.pb.gz --fail-over 10, status: 3}
  explain with findings: {run: pyspybpf explain $STORED/history, prints: [ailing.py]}
  heap of a missing process: {run: pyspybpf heap -p 4194305, status: 1}
  heap beyond its limit: {run: pyspybpf heap -p $PID --max-heap 1MiB, status: 1}
  no agent answers: {run: "pyspybpf report http://127.0.0.1:1", status: 1}
  py-spy's command lines:
    run: pyspybpf rec -o out.svg true; test -s out.svg; pyspybpf du -ll -p $(printf 0x%x $PID)
  PYSPYBPF_SPANS, _CONTEXT_VAR, _SERVICE_ENV and _EVENTS:
    run: |
      PYSPYBPF_SPANS=1 PYSPYBPF_CONTEXT_VAR=tenant PYSPYBPF_SERVICE_ENV=OTEL_SERVICE_NAME \
          PYSPYBPF_EVENTS=stall pyspybpf agent -p $AILING -d 1.5 --data-dir history
      pyspybpf events history --json
    prints: ['"trace_id": ?"[0-9a-f]{32}"', '"tenant": ?"acme"', '"service": ?"orders"']
  PYSPYBPF_STALL_OVER, _PID, _DURATION and _STATS:
    run: |
      PYSPYBPF_STALL_OVER=50ms PYSPYBPF_PID=$AILING PYSPYBPF_DURATION=1.5 PYSPYBPF_STATS=- \
          pyspybpf agent --data-dir history
    prints: [its event loop, '"processes": 1,']
  PYSPYBPF_NO_ENDPOINTS:
    run: |
      PYSPYBPF_NO_ENDPOINTS=1 pyspybpf agent -p $AILING -i -d 1 --data-dir history
      pyspybpf report history --group-by endpoint -f collapsed -o out.folded
      test -s out.folded
      ! grep -v '^\[no endpoint\]' out.folded

json:
  agent --stats:
    run: pyspybpf agent -p $PID -d 100ms --mode cpu,await,exceptions --listen 0 --stats out.json
    shape:
      modes:
        cpu: &mode
          unit: string including sample
          samples: integer
          samples_lost: integer
          samples_no_thread: integer
          samples_label_overflow: integer
          samples_idle: integer
          samples_no_python_frame: integer
          losses: object
          timeline_dropped: integer
        await: *mode
        exceptions: {<<: *mode, unit: string including exception}
      timers: {scope: string, reason: string, cgroups: integer, in_cgroups_ns: integer,
               changes: integer, gap_ns: integer}
      runs_missed: integer
      requests_dropped: integer
      exceptions: {paused_ns: integer, rough: integer, processes_unwatched: integer,
                   tracebacks_audited: integer, tracebacks_unseen: integer}
      awaits: {processes: integer, readings: integer, unread_ns: integer}
  ps:
    run: kill -0 $AILING; pyspybpf ps --json --service-env OTEL_SERVICE_NAME >out.json
    shape:
      - service_env?: string including OTEL_SERVICE_NAME
        frameworks: [string including starlette]
        unknown_frameworks: array
  doctor:
    run: pyspybpf doctor --json >out.json
    shape: {checks: [{name: string including openat2}]}
  dump:
    run: pyspybpf dump -p $AILING --json --tasks >out.json
    shape:
      - <<: &waiter
          endpoint?: string
          labels: object
          lock_holder?: integer
          deadlocked: boolean including True False
          lock?:
            kind: string including Lock
            name?: string including checking savings
            addr: integer
            has_timeout: boolean
            taken_at?: &frame
              name: string
              qualname: string
              filename: string
              short_filename?: string
              module?: string
              python_module?: string
              line: integer
              locals?: array
        tasks: [{"endpoint?": "string including /orders/{number}", labels: object}]
  dump --group:
    run: pyspybpf dump -p $AILING --json --group >out.json
    shape: [{members: [*waiter]}]
  a death:
    run: pyspybpf events $STORED/history --kind death --json | head -1 >out.json
    shape:
      <<: &event
        time: string
        pid: integer
        count: integer
        service: string
        python: string
        node: string
        labels: {service: string, pid: string}
      kind: string including death
      signal: string including SIGKILL
      cause: string including killed
      handled: boolean
      sender: {pid: integer, name: string}
      fault_address?: string
      threads_missing: integer
      preceded_by?: string
      threads:
        - {pid: integer, thread_id: integer, "thread_name?": string, os_thread_id: integer,
           frames: [*frame], "endpoint?": string, labels: object, received_signal: boolean}
  a stall:
    run: pyspybpf events -p $AILING -d 20 --spans --kind stall --json | grep -m1 trace_id >out.json
    shape:
      <<: *event
      kind: string including stall
      endpoint: string including /orders/{number}
      trace_id: string
      span_id: string
      duration_ns: integer
      total_ns: integer
      reported_ns: integer
      ongoing: boolean
      began_earlier: boolean
      cause: string
      os_thread_id: integer
      thread_name?: string
      task?: string
      frames: [*frame]
  explain:
    run: pyspybpf explain -p $AILING -d 1.5 --json >out.json
    shape:
      - kind: string including deadlock stall
        service?: string
        endpoint?: string including /orders/{number}
        node?: string
        pid?: integer
        summary: string
        frame?: *frame
        source?: string
        next: string
  report:
    run: pyspybpf report $STORED/history --mode wall --group-by service --json >out.json
    shape:
      type: string including wall
      unit: string including nanoseconds
      total: integer
      samples?: integer
      duration_ns: integer
      title?: string
      functions: &functions
        - &function
          {qualname: string, "filename?": string, "short_filename?": string, own: integer,
           total: integer}
      application_functions: *functions
      states: *functions
      lines: &lines [{<<: *function, "line?": integer}]
      application_lines: *lines
      endpoints: [{endpoint: string, service: string, total: integer}]
      groups: [{group: string, total: integer}]
      stalls:
        - {qualname: string, filename: string, short_filename: string, line: integer,
           endpoint: string, service: string, count: integer, longest_ns: integer,
           total_ns: integer}
  diff:
    run: pyspybpf diff $STORED/wall.pb.gz $STORED/wall.pb.gz --group-by service --json >out.json
    shape:
      scale: string including rate
      unit: string
      whole: &change
        {old: number, new: number, "percent?": number, old_samples: integer, new_samples: integer,
         beyond_doubt: boolean}
      functions: &changed
        - {qualname: string, "filename?": string, "short_filename?": string, own: *change,
           total: *change}
      application_functions: *changed
      endpoints: [{endpoint: string, service: string, own: *change, total: *change}]
      groups: [{group: string, own: *change, total: *change}]
      gate?: string
  diff --fail-over:
    run: |
      pyspybpf diff $STORED/job.pb.gz $STORED/slower-job.pb.gz --fail-over 10 --json >out.json || :
    shape:
      scale: string including total
      gate: {verdict: string including failed, limit_percent: number, samples_needed: integer,
             function: {qualname: string including price, filename: string, short_filename: string}}
  speedscope:
    run: pyspybpf report $STORED/job.pb.gz -f speedscope -o out.json
    shape:
      pyspybpf: {type: string including cpu, period_ns: integer, duration_ns: integer,
                 whole_runs: integer including 1}

profiles:
  await:
    run: record -p $AILING -d 1 --mode await
    types: [samples/count, await/nanoseconds]
    markers: ["[await]"]
    labels: [service, pid, endpoint]
  exceptions:
    run: record -p $AILING -d 1 --mode exceptions
    types: [exceptions/count]
    markers: ["[exception KeyError]"]
    labels: [service, pid, endpoint]
  labels and own code:
    run: record -p $AILING -d 1 --idle --spans --context-var tenant --service-env OTEL_SERVICE_NAME
      --group-by endpoint --my-code
    types: [samples/count, wall/nanoseconds]
    markers: ["[endpoint /orders/{number}]", "[no endpoint]", "[asyncio]"]
    labels: [endpoint, trace_id, span_id, tenant, service_env]
  heap:
    run: heap -p $PID
    types: [inuse_objects/count, inuse_space/bytes]
    markers: ["[type str]", "[threads]", "[interpreter]", "[held from C]", "[task supervise]"]
    labels: [service, pid]

rare markers: ["[event loop]", "[garbage cycles]", "[other]"]

labels:
  in a pod: [pod_uid]
  otlp: [k8s.pod.uid, k8s.node.name, k8s.container.name]

routes:
  /:
    type: text/html
    without a token: 401
    queries:
      since=10m&base-since=1h&base-until=now: 200
      endpoint=/orders&trace_id=4bf92f3577b34da6a3ce929d0e0e4736: 200
  /history:
    type: application/octet-stream
    without a token: 401
    queries:
      "": 200
      since=10m&until=now&mode=wall&detail=1&service=shop: 200
      format=sum: 200
      no-such-parameter=1: 400
  /events:
    type: application/x-ndjson
    without a token: 401
    queries: {"": 200, kind=death&since=1h&until=now&service=shop: 200, kind=none: 400}
  /debug/pprof/profile:
    type: application/octet-stream
    without a token: 401
    queries: {seconds=0.1&detail=0&endpoint=/orders: 200}

metrics:
  pyspybpf_mode_samples_total: [counter, {mode: &modes [cpu, wall, gil, gil-blame]}]
  pyspybpf_mode_samples_idle_total: [counter, {mode: *modes}]
  pyspybpf_mode_samples_lost_total: [counter, {mode: *modes, reason: [unreadable]}]
  pyspybpf_threads_dropped_total: [counter]
  pyspybpf_events_skipped_total: [counter]
  pyspybpf_bpf_runs_missed_total: [counter]
  pyspybpf_events_total:
    - counter
    - kind: &kinds [death, stall]
      cause: [killed, oom, crash, cpu, gc, sleep, network, disk, lock, gil, runnable, poll, other,
              unknown]
  pyspybpf_events_folded_total: [counter, {kind: *kinds}]
  pyspybpf_stall_seconds_total: [counter]
  pyspybpf_history_windows_removed_total: [counter, {limit: [time, size]}]
  pyspybpf_history_limit_wait_seconds: [gauge]
  pyspybpf_http_reply_bytes: [gauge]
  pyspybpf_push_lag_seconds: [gauge, {backend: [pyroscope, otlp, sentry]}]

# Where $NAME stands, the file's name goes there and not last.
stored:
  wall.pb.gz: record -p $AILING -d 1 --idle --spans --context-var tenant -o
  await.pb.gz: record -p $AILING -d 1 --mode await -o
  exceptions.pb.gz: record -p $AILING -d 500ms --mode exceptions -o
  heap-growth.pb.gz: heap -p $AILING -d 3 -o
  job.pb.gz: record -r 999 -o $NAME -- /usr/bin/python3 /srv/shop/batch.py 100 1
  slower-job.pb.gz: record -r 999 -o $NAME -- /usr/bin/python3 /srv/shop/batch.py 100 10
  job.speedscope.json: report job.pb.gz -o
  history: agent -p $AILING -s -d 2 --interval 1s --mode cpu,wall,await --spans --data-dir

# A file that ends in .json is what the command prints, a line for each value. A later version may
# print more.
reports:
  wall.pprof: report wall.pb.gz
  await.pprof: report await.pb.gz
  exceptions.pprof: report exceptions.pb.gz
  heap-growth.pprof: report heap-growth.pb.gz
  job.pprof: report job.pb.gz
  job-speedscope.pprof: report job.speedscope.json
  history-await.pprof: report history --mode await
  history-events.json: events history --json
  endpoints.folded: report wall.pb.gz --where tenant=acme --group-by node,endpoint --my-code

openapi: 3.1.0
info:
  title: oa serve
  version: "1"
  description: >-
    One pipeline file, served over HTTP. serving.md explains the routes. A reply may gain keys, and a
    stream may gain kinds of event, so ignore those that you do not know.
servers:
  - url: http://127.0.0.1:8080
security:
  - token: []
  - {}

paths:
  /runs:
    get:
      operationId: listRuns
      summary: List the runs that the token may see, newest first
      description: Needs the right `read`. A parameter that is empty counts as absent.
      parameters:
        - name: status
          in: query
          schema: {enum: [running, suspended, completed, failed]}
        - name: where
          in: query
          description: "`KEY=TEXT`: an entry that the run's metadata must have. It may be repeated."
          schema: {type: array, items: {type: string}}
        - name: limit
          in: query
          schema: {type: integer, minimum: 1, maximum: 1000, default: 50}
        - name: cursor
          in: query
          description: That of the page before.
          schema: {type: string}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [runs, cursor]
                properties:
                  runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
                  cursor: {type: [string, "null"], description: Null on the last page.}
        "400": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Other"}
    post:
      operationId: startRun
      summary: Start a run
      description: Needs the right `run`.
      parameters:
        - $ref: "#/components/parameters/wait"
        - name: on_disconnect
          in: query
          description: Without it, the run is cancelled if the client of its stream goes away.
          schema: {const: continue}
        - $ref: "#/components/parameters/session"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RunRequest"}
      responses:
        "200": {$ref: "#/components/responses/Completed"}
        "202": {$ref: "#/components/responses/Accepted"}
        "400": {$ref: "#/components/responses/Refused"}
        "409":
          $ref: "#/components/responses/Failed"
          description: The id is taken, the session is paused, or the run was cancelled.
        "422":
          $ref: "#/components/responses/Failed"
          description: The run failed, and will until something is changed (`user_correctable`).
        "500":
          $ref: "#/components/responses/Failed"
          description: The session cannot go on (`session_terminating`).
        "503":
          $ref: "#/components/responses/Failed"
          description: The same request may succeed later (`retryable_transient`).
        default: {$ref: "#/components/responses/Other"}

  /runs/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: getRun
      summary: Read a run
      description: Needs the right `read`.
      responses:
        "200": {$ref: "#/components/responses/Stored"}
        "404": {$ref: "#/components/responses/Unknown"}
        default: {$ref: "#/components/responses/Other"}
    delete:
      operationId: cancelRun
      summary: Cancel a run that is running or suspended
      description: Needs the right `run`.
      responses:
        "200":
          $ref: "#/components/responses/Stored"
          description: The run, which has failed with the category `cancelled`.
        "404": {$ref: "#/components/responses/Unknown"}
        "409":
          $ref: "#/components/responses/Refused"
          description: The run has already completed or failed.
        default: {$ref: "#/components/responses/Other"}

  /runs/{id}/events:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: joinRun
      summary: Join or rejoin a run's stream
      description: Needs the right `read`. Tokens are not stored, so those that were missed never come.
      parameters:
        - name: Last-Event-ID
          in: header
          description: The `id` of the last event that came. Without it, the stream begins at the start.
          schema: {type: string}
      responses:
        "200":
          description: The events after that one, until the run ends or waits.
          content:
            text/event-stream: &stream
              schema: {type: string}
              x-events:
                accepted: {$ref: "#/components/schemas/AcceptedEvent"}
                node_started: {$ref: "#/components/schemas/NodeEvent"}
                node_completed: {$ref: "#/components/schemas/NodeEvent"}
                node_suspended: {$ref: "#/components/schemas/NodeEvent"}
                tool_started: {$ref: "#/components/schemas/ToolEvent"}
                tool_completed: {$ref: "#/components/schemas/ToolEvent"}
                token: {$ref: "#/components/schemas/TokenEvent"}
                result: {$ref: "#/components/schemas/Run"}
                error: {$ref: "#/components/schemas/Refusal"}
        "204":
          description: That event was the `result`, and the run has not been continued since.
        "400":
          $ref: "#/components/responses/Refused"
          description: The id is not that of an event of this run.
        "404": {$ref: "#/components/responses/Unknown"}
        default: {$ref: "#/components/responses/Other"}

  /runs/{id}/resume:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: resumeRun
      summary: Continue a run that failed, was cancelled or was interrupted
      description: >-
        Needs the right `run`, and also `approve` for a run that has been answered and has not failed.
      parameters:
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
      responses:
        "200": {$ref: "#/components/responses/Completed"}
        "202": {$ref: "#/components/responses/Accepted"}
        "400": {$ref: "#/components/responses/Refused"}
        "404": {$ref: "#/components/responses/Unknown"}
        "409":
          $ref: "#/components/responses/Failed"
          description: >-
            The run has completed, is being run, waits for a signal, is an evaluation's, no longer
            fits, or was cancelled again.
        "422":
          $ref: "#/components/responses/Failed"
          description: The run failed again (`user_correctable`).
        "503":
          $ref: "#/components/responses/Failed"
          description: The failure may pass (`retryable_transient`).
        default: {$ref: "#/components/responses/Other"}

  /runs/{id}/signal:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: signalRun
      summary: Continue a suspended run
      description: Needs the right `approve`.
      parameters:
        - name: signal_id
          in: query
          description: The wait that it answers, which must be open. A run with several needs it.
          schema: {type: string}
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
      requestBody:
        required: true
        description: >-
          The fields that the `suspend` node accepts or, for an approval,
          `{signal_id, decision, reason, arguments}`.
        content:
          application/json:
            schema: {type: object}
      responses:
        "200": {$ref: "#/components/responses/Completed"}
        "202": {$ref: "#/components/responses/Accepted"}
        "400":
          $ref: "#/components/responses/Refused"
          description: The signal does not fit, and the run stays suspended.
        "404": {$ref: "#/components/responses/Unknown"}
        "409":
          $ref: "#/components/responses/Failed"
          description: The run does not wait for this signal, no longer fits, or was cancelled.
        "422":
          $ref: "#/components/responses/Failed"
          description: The run went on, and failed (`user_correctable`).
        "503":
          $ref: "#/components/responses/Failed"
          description: The failure may pass (`retryable_transient`).
        default: {$ref: "#/components/responses/Other"}

  /runs/{id}/signals:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: answerWaits
      summary: Answer several waits of a suspended run, all or none
      description: Needs the right `approve`.
      parameters:
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
      requestBody:
        required: true
        description: A signal under the id of each wait that it answers.
        content:
          application/json:
            schema: {type: object, minProperties: 1, additionalProperties: {type: object}}
      responses:
        "200": {$ref: "#/components/responses/Completed"}
        "202": {$ref: "#/components/responses/Accepted"}
        "400":
          $ref: "#/components/responses/Refused"
          description: A signal does not fit, and the run stays suspended.
        "404": {$ref: "#/components/responses/Unknown"}
        "409":
          $ref: "#/components/responses/Failed"
          description: One of the waits is not open, or the run no longer fits or was cancelled.
        "422":
          $ref: "#/components/responses/Failed"
          description: The run went on, and failed (`user_correctable`).
        default: {$ref: "#/components/responses/Other"}

  /v1/chat/completions:
    post:
      operationId: chat
      summary: Take a turn of a chat, as OpenAI's clients do
      description: Needs the right `run`.
      parameters:
        - $ref: "#/components/parameters/session"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ChatRequest"}
      responses:
        "200":
          description: >-
            The reply, or word of a pause. A stream ends with `data: [DONE]`, or with an event named
            `error`.
          headers:
            X-Run-Id: {$ref: "#/components/headers/X-Run-Id"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Completion"}
            text/event-stream:
              schema: {type: string}
              x-events:
                message:
                  anyOf: [{$ref: "#/components/schemas/Chunk"}, {const: "[DONE]"}]
                error: {$ref: "#/components/schemas/Refusal"}
        "400": {$ref: "#/components/responses/Refused"}
        "404":
          $ref: "#/components/responses/Refused"
          description: The pipeline has no field `messages`.
        "409":
          $ref: "#/components/responses/Refused"
          description: The session is paused, or the run was cancelled.
        "422":
          $ref: "#/components/responses/Refused"
          description: The run failed, and will until something is changed (`user_correctable`).
        "500":
          $ref: "#/components/responses/Refused"
          description: The session cannot go on (`session_terminating`).
        "503":
          $ref: "#/components/responses/Refused"
          description: The same request may succeed later (`retryable_transient`).
        default: {$ref: "#/components/responses/Other"}

  /mcp:
    post:
      operationId: mcp
      summary: Send a message of the Model Context Protocol
      description: >-
        Needs the right `run`. mcp.md describes the tool, and the protocol defines the messages and
        their headers. An `Origin` that `--cors` does not list gets 403.
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: &rpc
          application/json:
            schema: {$ref: "#/components/schemas/JsonRpc"}
      responses:
        "200":
          description: The reply, or a stream of progress that ends with it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/JsonRpc"}
            text/event-stream:
              schema: {type: string}
              x-events:
                message: {$ref: "#/components/schemas/JsonRpc"}
        "202":
          description: The message was a notification.
        "400":
          description: The message, its version or one of its headers is wrong.
          content: *rpc
        "404":
          description: Revision 2026-07-28 has no such method here.
          content: *rpc
        default: {$ref: "#/components/responses/Other"}

  /v1/models:
    get:
      operationId: listModels
      summary: List the pipeline as a model, if it can chat
      responses:
        "200":
          description: One model, or none.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Models"}
        default: {$ref: "#/components/responses/Other"}

  /metrics:
    get:
      operationId: metrics
      summary: Read the server's figures, for Prometheus
      description: They cover every tenant, so a token with metadata gets 403.
      responses:
        "200":
          description: Totals since the server started, with no label for a tenant.
          content:
            "text/plain; version=0.0.4; charset=utf-8":
              schema: {type: string}
        default: {$ref: "#/components/responses/Other"}

  /healthz:
    get:
      operationId: health
      summary: See whether the server is alive
      security: []
      responses:
        "200":
          description: It is.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: {const: ok}
        default: {$ref: "#/components/responses/Other"}

webhooks:
  notice:
    post:
      summary: With `--notify`, a run has paused or ended
      description: Signed as Standard Webhooks has it, with OA_NOTIFY_SECRET.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [type, timestamp, data]
              properties:
                type: {enum: [run.suspended, run.completed, run.failed]}
                timestamp: {type: string, format: date-time}
                data:
                  type: object
                  required: [run_id, pipeline, status]
                  properties:
                    run_id: {type: string}
                    pipeline: {type: string}
                    status: {enum: [suspended, completed, failed]}
      responses:
        2XX: {description: It was taken. After any other answer but 410 it is sent again.}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: >-
        One of `--tokens`, or OA_SERVE_TOKEN. With neither, a request needs a loopback `Host` instead,
        and a POST needs `Content-Type: application/json`.

  parameters:
    id:
      name: id
      in: path
      required: true
      description: The `run_id`.
      schema: {type: string}
    wait:
      name: wait
      in: query
      description: With `false`, the answer is 202 as soon as the run is stored.
      schema: {type: boolean, default: true}
    session:
      name: X-Session-Id
      in: header
      description: The session to start from, and to save to.
      schema: {type: string, minLength: 1, maxLength: 512}
    key:
      name: Idempotency-Key
      in: header
      description: >-
        A repeat starts nothing, and gets the first request's run with `Idempotent-Replayed: true`. It
        gets 422 if that run failed, or if the key was first sent with another request.
      schema: {type: string, pattern: "^[ -~]{1,255}$"}
    traceparent:
      name: traceparent
      in: header
      description: The W3C trace context to run under. One that is malformed is ignored.
      schema: {type: string}
    tracestate:
      name: tracestate
      in: header
      schema: {type: string}

  headers:
    X-Run-Id:
      required: true
      schema: {type: string}
    Location:
      required: true
      description: Where to read the run.
      schema: {type: string}
    Retry-After:
      description: Seconds to wait, with 429 and 503.
      schema: {type: integer}
    X-Should-Retry:
      description: To send the request again would do no good, or might call a tool again.
      schema: {const: "false"}

  responses:
    Completed:
      description: >-
        The run completed. With `Accept: text/event-stream`, the run began, and the last event says
        how it ended.
      headers:
        X-Run-Id: {$ref: "#/components/headers/X-Run-Id"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Run"}
        text/event-stream: *stream
    Accepted:
      description: >-
        The run is suspended. Or it is running, because of `wait=false`, because the server is
        stopping and has saved it, or because another process has taken it over.
      headers:
        X-Run-Id: {$ref: "#/components/headers/X-Run-Id"}
        Location: {$ref: "#/components/headers/Location"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Run"}
    Stored:
      description: The run as it is stored, whatever its status.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Run"}
    Failed:
      description: The run that failed or, if none began, the error alone.
      headers:
        Retry-After: {$ref: "#/components/headers/Retry-After"}
        X-Should-Retry: {$ref: "#/components/headers/X-Should-Retry"}
      content: &failure
        application/json:
          schema:
            anyOf: [{$ref: "#/components/schemas/Run"}, {$ref: "#/components/schemas/Refusal"}]
    Refused:
      description: The request has a mistake, and nothing ran.
      content: &refusal
        application/json:
          schema: {$ref: "#/components/schemas/Refusal"}
    Unknown:
      description: The pipeline has no such run, or none that this token may see.
      content: *refusal
    Other:
      description: >-
        400 a NUL in the query; 401 no token, or a wrong one; 403 a token that lacks the right, or a
        `Host` that is not loopback; 408 a request that came too slowly; 413 a body that is too large;
        415 a content type that is not JSON; 422 an Idempotency-Key of another request;
        429 too much in flight, or the token's budget is spent;
        500 or 503 trouble with the store; 503 the server is stopping. What is not HTTP, or has
        headers that are too long, gets 400, 414 or 431 with a body that is not JSON.
      headers:
        Retry-After: {$ref: "#/components/headers/Retry-After"}
        X-Should-Retry: {$ref: "#/components/headers/X-Should-Retry"}
      content: *failure

  schemas:
    Metadata:
      type: object
      description: Goes on every span of the run, and is stored with it.
      additionalProperties:
        type: [string, number, boolean, array]
    RunRequest:
      type: object
      additionalProperties: false
      properties:
        input:
          type: object
          description: >-
            The fields to start from, among those that the pipeline's `input` lists. Without that
            list, any but those that have a default and that a `suspend` accepts.
        metadata: {$ref: "#/components/schemas/Metadata"}
        session_id: {type: string, description: Replaces the header X-Session-Id.}
        run_id:
          type: string
          description: Must be new to the store. By default, a UUID.
          pattern: "^[A-Za-z0-9._~:@-]{1,512}$"
        correlation_id: {type: string, pattern: "^[A-Za-z0-9._~:@-]{1,512}$"}
    Run:
      type: object
      required: [status, run_id, invocation_id, correlation_id, trace_id, metadata, state, usage]
      properties:
        status: {enum: [running, completed, suspended, failed]}
        run_id: {type: string}
        invocation_id: {type: string}
        correlation_id: {type: string}
        trace_id: {type: string, description: OpenTelemetry's.}
        metadata: {$ref: "#/components/schemas/Metadata"}
        state: {type: object, description: The pipeline's `output` fields.}
        forked_from: {type: string, description: "For a fork, the id of its original."}
        scripted: {const: true, description: Present if a canned reply was used.}
        usage:
          type: object
          properties:
            input_tokens: {type: [integer, "null"]}
            output_tokens: {type: [integer, "null"]}
            cached_input_tokens: {type: integer, description: Part of the input.}
            cache_write_tokens: {type: integer, description: Part of the input.}
            reasoning_tokens: {type: integer, description: Part of the output.}
            cost: {type: [number, "null"]}
        error: {$ref: "#/components/schemas/Error"}
        signal: {$ref: "#/components/schemas/Signal"}
        signals: {type: array, items: {$ref: "#/components/schemas/Signal"}}
    Signal:
      type: object
      description: A wait of a suspended run. `signals` has them all, and `signal` the first.
      required: [signal_id, metadata]
      properties:
        signal_id: {type: string}
        metadata: {}
        expires_at: {type: number, description: Seconds since the Unix epoch.}
        node: {type: string, description: Inside an instance or a branch.}
        place: {type: array, items: {type: object}, description: The nodes around that one.}
    Error:
      type: object
      required: [category, message]
      properties:
        category: {type: string}
        message: {type: string, description: "A summary, without a provider's or a tool's text."}
        detail:
          type: string
          description: That text, only with `--reveal-error-message`, or why a signal does not fit.
        node: {type: [string, "null"]}
        bucket: {enum: [user_correctable, retryable_transient, session_terminating]}
        type: {type: string, description: "Under /v1/, for OpenAI's clients."}
        code: {type: string, description: "Under /v1/, the category again."}
    Refusal:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Error"}
    AcceptedEvent:
      type: object
      required: [run_id, invocation_id]
      properties:
        run_id: {type: string}
        invocation_id: {type: string}
    NodeEvent:
      type: object
      required: [node, namespace, step, attempt_index]
      properties:
        node: {type: string}
        namespace: {type: array, items: {type: string}}
        step: {type: integer}
        attempt_index: {type: integer}
        fan_out_index: {type: integer}
        branch_name: {type: string}
        error: {$ref: "#/components/schemas/Error"}
    ToolEvent:
      type: object
      required: [node, namespace, step, attempt_index, tool]
      properties:
        node: {type: string}
        namespace: {type: array, items: {type: string}}
        step: {type: integer}
        attempt_index: {type: integer}
        fan_out_index: {type: integer}
        branch_name: {type: string}
        tool: {type: string}
        tool_call_id: {type: string, description: If a model asked for the call.}
        error: {$ref: "#/components/schemas/Error"}
    TokenEvent:
      type: object
      required: [node, namespace, step, attempt_index, call_id, llm_attempt_index, delta_kind, delta]
      properties:
        node: {type: string}
        namespace: {type: array, items: {type: string}}
        step: {type: integer}
        attempt_index: {type: integer}
        fan_out_index: {type: integer}
        branch_name: {type: string}
        call_id: {type: string}
        llm_attempt_index: {type: integer, description: "When it rises, the reply starts afresh."}
        delta_kind: {enum: [content, reasoning]}
        delta: {type: string}
    JsonRpc:
      type: object
      required: [jsonrpc]
      properties:
        jsonrpc: {const: "2.0"}
        id: {type: [string, integer, "null"]}
        method: {type: string}
        params: {type: object}
        result: {type: object}
        error: {type: object}
    ChatRequest:
      type: object
      description: Other keys, such as `model`, `temperature` and `tools`, are ignored.
      required: [messages]
      properties:
        messages: {type: array, minItems: 1, items: {type: object}, description: As OpenAI's.}
        metadata: {$ref: "#/components/schemas/Metadata"}
        "n": {const: 1}
        stream: {type: boolean}
        stream_options:
          type: object
          properties:
            include_usage: {type: boolean}
    Completion:
      type: object
      required: [id, object, created, model, choices, usage]
      properties:
        id: {type: string, description: "`chatcmpl-` and the `run_id`."}
        created: {type: integer}
        model: {type: string, description: The pipeline's name.}
        usage: {$ref: "#/components/schemas/ChatUsage"}
        oa: {$ref: "#/components/schemas/Pause"}
        scripted: {const: true, description: Present if a canned reply was used.}
        object: {const: chat.completion}
        choices:
          type: array
          items:
            type: object
            required: [index, message, finish_reason]
            properties:
              index: {const: 0}
              message: {$ref: "#/components/schemas/Message"}
              finish_reason: {const: stop}
    Chunk:
      type: object
      required: [id, object, created, model, choices]
      properties:
        id: {type: string, description: "`chatcmpl-` and the `run_id`."}
        created: {type: integer}
        model: {type: string, description: The pipeline's name.}
        usage: {$ref: "#/components/schemas/ChatUsage"}
        oa: {$ref: "#/components/schemas/Pause"}
        scripted: {const: true, description: Present if a canned reply was used.}
        object: {const: chat.completion.chunk}
        choices:
          type: array
          items:
            type: object
            required: [index, delta, finish_reason]
            properties:
              index: {const: 0}
              delta: {$ref: "#/components/schemas/Message"}
              finish_reason: {enum: [stop, null]}
    ChatUsage:
      type: object
      description: Over all of the run's model calls.
      properties:
        prompt_tokens: {type: integer}
        completion_tokens: {type: integer}
        total_tokens: {type: integer}
    Pause:
      type: object
      description: Only if the run has paused.
      required: [status, run_id, signal]
      properties:
        status: {const: suspended}
        run_id: {type: string}
        signal: {$ref: "#/components/schemas/Signal"}
        signals: {type: array, items: {$ref: "#/components/schemas/Signal"}}
    Message:
      type: object
      properties:
        role: {const: assistant}
        content: {type: string}
    Models:
      type: object
      required: [object, data]
      properties:
        object: {const: list}
        data:
          type: array
          items:
            type: object
            required: [id, object, created, owned_by]
            properties:
              id: {type: string}
              object: {const: model}
              created: {type: integer}
              owned_by: {type: string}

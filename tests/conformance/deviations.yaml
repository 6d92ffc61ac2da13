# Every place where the runner departs from a fixture as written. The summary prints those it used.
#
# cases    Globs for the start of `file/case`, in quotes: "020", "005*/case_name".
# reason   Required.
# upstream The proposal and section that made this same change to the fixture, if one has. Such an
#          entry applies only to the file whose digest is under `uncorrected`, so a newer file runs
#          as it is written. The summary gives the digest of each file that it was not applied to.
#
# A repair makes a fixture say what it means, and the case can still pass. In this order:
# rename   {PATH: NEW_KEY}
# remove   [PATH]
# set      {PATH: VALUE}. A last step that does not exist is added.
# flags    [NAME], which a driver asks for with repaired().
#
# An exception has the same keys, and is for a change that alters what the case tests. The case must
# fail without it and pass with it, and counts as skipped.
#
# A PATH is keys and indices joined by "/". A step may be a glob, and "**" is any number of steps.

graph-engine:
  uncorrected: {"020": "c14d5821"}
  repairs:
    - cases: ["020"]
      reason: Node b has no edge, and a conditional edge has a `to` that it never takes.
      remove: [edges/0/to]
      set: {edges/1: {from: b, to: END}}
    - cases: ["020*/routing_error"]
      reason: The field that the edge reads is not declared.
      upstream: 0127 §6.3
      set: {state/fields/target_node_name: {type: string, default: ""}}

pipeline-utilities:
  uncorrected: {"019": "e6ade011", "026": "48ba4b53", "034": "81a020bd", "053": "d1ea6300"}
  repairs:
    - cases: ["019"]
      reason: &open_shape The shape of an error record is left to the implementation.
      upstream: 0127 §6.5
      set: {state/fields/errors/type: list, expected/final_state/errors: [{}]}
    - cases: ["034"]
      reason: *open_shape
      upstream: 0127 §6.5
      set: {state/fields/branch_errors/type: list, expected/final_state/branch_errors: [{}]}
    - cases: ["022*/concurrency_callable"]
      reason: Instances that take no time need not overlap, so they are made to sleep.
      set: {subgraph_with_idx/nodes/work/sleep_ms: 100}
    - cases: ["023"]
      reason: The subgraph lacks the `item_field`.
      set: {subgraph/state/fields/anything: {type: int, default: 0}}
    - cases: ["026"]
      reason: It expects a schema version and declares none.
      upstream: 0127 §6.5
      remove: ["**/schema_version"]
    - cases: ["050"]
      reason: The value of an `update_pure` names a field.
      rename: {subgraph/nodes/step_a/update_pure: update_from_field}
    - cases: ["055", "056"]
      reason: The value of an `update_pure` names a field.
      rename: {subgraph/nodes/score/update_pure: update_from_field}
    - cases: ["053"]
      reason: The failure has no category, so it would never be retried, and the retry has no `type`.
      upstream: 0127 §6.7
      set:
        subgraph/nodes/work/flaky_per_index/category: provider_unavailable
        nodes/*/fan_out/instance_middleware:
          - {type: retry, max_attempts: 3, backoff: {type: deterministic, seconds: 0}}
  exceptions:
    - cases: ["006"]
      reason: >-
        An attempt that middleware recovers ends in success here and in its error in 061. The
        library follows 061 and the prose.
      remove: [expected/expected_observer_event]
    - cases: ["054"]
      reason: >-
        It expects a node's failure to lose the buffered saves. The library writes them when a run
        fails, so that finished instances are not paid for again. It passes as a crash.
      flags: [last_save_is_lost]
    - cases: ["055"]
      reason: A state is a value and has no class, so the subclass that it tests cannot be passed.
      remove: [runtime_state_subclass]

sessions:
  repairs:
    - cases: ["011"]
      reason: The fan-out is written with a `mapping`, which fan-outs do not have.
      remove: [nodes/fan_out_node/fan_out/mapping]
      set:
        nodes/fan_out_node/fan_out/item_field: item
        nodes/fan_out_node/fan_out/collect_field: processed
        nodes/fan_out_node/fan_out/target_field: outputs

suspension:
  repairs:
    - cases: ["00", "01[01245]"]
      reason: Suspending needs a checkpointer, and none is declared.
      set: {checkpointer: in_memory}
    - cases: ["006"]
      reason: Siblings that take no time may end before they can be cancelled, so they sleep.
      set: {subgraph/nodes/process/on_other_indices: {sleep_ms: 30000}}
    - cases: ["008"]
      reason: Siblings that take no time may end before they can be cancelled, so they sleep.
      set: {subgraphs/beta/nodes/b/sleep_ms: 30000}
    - cases: ["007"]
      reason: The fan-out has no `collect_field`.
      set: {nodes/fan_out/fan_out/collect_field: item_idx}

# Providers and prompts.

llm-provider:
  uncorrected: {"021": "d8425d22", "026": "a4dc59e7", "033": "77e72bb0", "034": "c07e0b1d",
                "035": "28a3fb26", "040": "bca955d7", "041": "48808842", "042": "c241f2ea",
                "044": "acbefc06", "045": "5eac9c96", "046": "9ee60d08", "050": "287affbf",
                "052": "41cd67b3", "055": "1f87f55d", "070": "8cc9d9ac"}
  repairs:
    - cases: ["021", "026"]
      reason: &star A "*" stands for any text.
      upstream: 0127 §6.6
      set: {"**/expected_wire_request/response_format/json_schema/name": <any-string>}
    - cases: ["027"]
      reason: *star
      set: {"**/expected_wire_request/messages/0/content": <any-string>}
    - cases: ["051"]
      reason: *star
      set: {"**/expected_wire_request/systemInstruction/parts/0/text": <any-string>}
    - cases: ["041"]
      reason: A "*" stands for the name of a tool, which must be the same in both places.
      upstream: 0127 §6.5
      set:
        calls/0/expected_wire_request/tools/0/name: <tool_name_1>
        calls/0/expected_wire_request/tools/0/description: <any-string>
        calls/0/expected_wire_request/tool_choice/name: <tool_name_1>
    - cases: ["016", "035", "039*/content_block_rejected_400", "049*/content_part_rejected_400"]
      reason: The capability describes the mock, whose canned reply already accepts or refuses the image.
      remove: [mock_provider/capabilities]
    - cases: ["033"]
      reason: &block_list a reply of Anthropic or Gemini is a list of blocks
      upstream: 0127 §6.6
      set:
        calls/0/expected/response/message/content: [{type: text, text: "Hello back."}]
    - cases: ["034"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/0/expected/response/message/content: [{type: text, text: "It's 72F and sunny in SF."}]
    - cases: ["035"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/0/expected/response/message/content: [{type: text, text: "Two images received."}]
    - cases: ["040"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/0/expected/response/message/content: [{type: text, text: '{"value":42}'}]
    - cases: ["042"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/1/expected/response/message/content: [{type: text, text: "Yes, I'm sure."}]
    - cases: ["044"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/0/expected/response/message/content: [{type: text, text: "It's sunny in SF."}]
    - cases: ["045"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/0/expected/response/message/content: [{type: text, text: "It's 72F and sunny in SF."}]
    - cases: ["046"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/0/expected/response/message/content: [{type: text, text: "Two images received."}]
    - cases: ["050"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/0/expected/response/message/content: [{type: text, text: '{"value":42}'}]
    - cases: ["052"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/1/expected/response/message/content: [{type: text, text: "It's 72F in SF."}]
    - cases: ["055"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/0/expected/response/message/content: [{type: text, text: "OK"}]
        calls/1/expected/response/message/content: [{type: text, text: "OK"}]
    - cases: ["070"]
      reason: *block_list
      upstream: 0127 §6.6
      set:
        calls/0/expected/response/message/content: [{type: text, text: "Answer."}]

retrieval-provider:
  repairs:
    - cases: ["022*/rerank"]
      reason: &one_provider the file builds two providers, and each case calls one
      remove: [jina_embedding_provider]
    - cases: ["022*/embeddings"]
      reason: *one_provider
      remove: [jina_rerank_provider]

prompt-management:
  repairs: []

# Telemetry.

observability:
  uncorrected: {"033": "b1c3c78b", "050": "2a91bacb", "058": "2ed57d36", "111": "a6b44fff",
                "112": "c4b1dba0", "113": "66c0c223", "114": "66d972cb", "116": "6c17fe28",
                "117": "7ba58a23", "118": "992c2baa", "119": "6a13cf12", "126": "b98aff15",
                "127": "bbeab8a0", "128": "0ed267e4", "131": "54a8cf46"}
  repairs:
    - cases: ["003", "008*/detached_subgraph_raises"]
      reason: &fails the run fails, and only its spans say so
      set: {expected_error: {category: node_exception}}
    - cases: ["004"]
      reason: *fails
      set: {expected_error: {category: routing_error}}
    - cases: ["010*/detached_subgraph"]
      reason: a subgraph node has no body to log from
      rename: {nodes/outer_dispatch/emits_log: emits_log_from_wrapper}
    - cases: ["011"]
      reason: a node has one edge, so two with a `when` are one condition
      set:
        edges:
          - {from: increment, to: branch}
          - {from: branch, condition: {if_field: counter, equals: 1, then: set_flag, else: END}}
          - {from: set_flag, to: END}
    - cases: ["029"]
      reason: &undeclared state or fan-out fields are not declared
      set:
        state/fields/products: &items {type: list<dict>, default: []}
        nodes/fan_out_node/fan_out/item_field: item
        nodes/fan_out_node/fan_out/collect_field: item
        nodes/fan_out_node/fan_out/target_field: results
        inner_subgraphs/*/state:
          fields: {item: &item {type: dict, default: {}}, score: &text {type: string, default: ""}}
    - cases: ["039*/inner_fan_out"]
      reason: *undeclared
      set:
        state/fields/products: {type: list<list<dict>>, default: []}
        initial_state/products: [[{value: a-only}], [{value: b-only}]]
        state/fields/results/type: list<list<dict>>
        nodes/*/fan_out/item_field: inner_seed
        nodes/*/fan_out/collect_field: seen
        nodes/*/fan_out/target_field: results
        inner_subgraphs/per_product/state/fields/inner_seed: *items
        inner_subgraphs/per_product/state/fields/seen: *items
        inner_subgraphs/per_product/nodes/*/fan_out/item_field: item
        inner_subgraphs/per_product/nodes/*/fan_out/collect_field: item
        inner_subgraphs/per_product/nodes/*/fan_out/target_field: seen
        inner_subgraphs/per_category/state/fields/item: *item
    - cases: ["039*/parallel_branch"]
      reason: *undeclared
      set:
        state/fields/products: *items
        nodes/*/fan_out/item_field: item
        nodes/*/fan_out/collect_field: item
        nodes/*/fan_out/target_field: results
        inner_subgraphs/per_product/state/fields/item: *item
        inner_subgraphs/per_product/nodes/*/parallel_branches/branches/probe/inputs: {item: item}
        subgraphs/probe/state/fields/item: *item
    - cases: ["039*/fan_out_in_serial"]
      reason: *undeclared
      set:
        state/fields/products: *items
        nodes/wrap: {subgraph: wrapped_fan_out, inputs: {products: products}}
        subgraphs/*/state/fields/products: *items
        subgraphs/*/nodes/pick/fan_out/item_field: item
        subgraphs/*/nodes/pick/fan_out/collect_field: item
        subgraphs/*/nodes/pick/fan_out/target_field: picks
        inner_subgraphs/*/state/fields/item: *item
    - cases: ["044"]
      reason: *undeclared
      set:
        state/fields/products: *items
        nodes/fan_out_node/fan_out/item_field: item
        nodes/fan_out_node/fan_out/collect_field: per_instance_metadata
        nodes/fan_out_node/fan_out/target_field: per_instance_metadata
        inner_subgraphs/*/state: {fields: {item: *item, per_instance_metadata: *item}}
        expected/final_state/products: [{id: A}, {id: B}]
    - cases: ["034"]
      reason: the node adds metadata before its call, so by fixture 135 that key must come first
      remove: [nodes/ask/calls_llm]
      set:
        nodes/ask/calls_llm:
          {messages: [{role: user, content: answer the question}], stores_response_in: answer}
    - cases: ["085", "087", "095*/llm_originated"]
      reason: the model calls tools that were not offered, which llm-provider §7 makes a failure
      set:
        nodes/ask_llm/calls_llm/tools:
          - {name: get_weather, parameters: {type: object}}
          - {name: get_time, parameters: {type: object}}
          - {name: search_db, parameters: {type: object}}
    - cases: ["048"]
      reason: *undeclared
      set:
        inner_subgraphs/*/state: {fields: {unused: *text}}
    - cases: ["045"]
      reason: the retry and its transient error are spelled as in no other fixture
      rename: {nodes/retried_node/retry_middleware: middleware}
      set:
        nodes/retried_node/middleware:
          - {type: retry, max_attempts: 2, backoff: {type: deterministic, seconds: 0}}
        nodes/retried_node/per_attempt_behavior/0/raises: {transient: true}
    - cases: ["033*/detached_fan_out"]
      reason: &incomplete the list is not complete
      upstream: 0127 §6.3
      remove: [expected/detached_trace_count]
      set:
        expected/langfuse_traces/1: {id: <trace_id_instance_0>, metadata: {correlation_id: <corr_id_1>}}
        expected/langfuse_traces/2: {id: <trace_id_instance_1>, metadata: {correlation_id: <corr_id_1>}}
        expected/langfuse_traces/3: {id: <trace_id_instance_2>, metadata: {correlation_id: <corr_id_1>}}
    - cases: ["058*/detached"]
      reason: *incomplete
      upstream: 0127 §6.3
      set:
        expected/traces/0/span_tree/0/children/1: {name: after}
    - cases: ["126"]
      reason: *incomplete
      upstream: 0127 §6.3
      set:
        expected/metrics/2: &input_20
          instrument: openarmature.gen_ai.client.token.usage
          value: 20
          dimensions: {openarmature.gen_ai.operation: chat, openarmature.gen_ai.token.type: input,
                       gen_ai.request.model: test-model, gen_ai.system: openai}
        expected/metrics/3: &output_1
          instrument: openarmature.gen_ai.client.token.usage
          value: 1
          dimensions: {openarmature.gen_ai.operation: chat, openarmature.gen_ai.token.type: output,
                       gen_ai.request.model: test-model, gen_ai.system: openai}
        expected/metrics/4: &duration
          instrument: openarmature.gen_ai.client.operation.duration
          dimensions: {openarmature.gen_ai.operation: chat, gen_ai.request.model: test-model,
                       gen_ai.system: openai}
    - cases: ["127"]
      reason: *incomplete
      upstream: 0127 §6.3
      set:
        expected/metrics/2:
          instrument: openarmature.gen_ai.client.token.usage
          value: 40
          dimensions: {openarmature.gen_ai.operation: chat, openarmature.gen_ai.token.type: input,
                       gen_ai.request.model: test-model, gen_ai.system: openai}
        expected/metrics/3:
          instrument: openarmature.gen_ai.client.token.usage
          value: 10
          dimensions: {openarmature.gen_ai.operation: chat, openarmature.gen_ai.token.type: output,
                       gen_ai.request.model: test-model, gen_ai.system: openai}
        expected/metrics/4: *duration
    - cases: ["128"]
      reason: *incomplete
      upstream: 0127 §6.3
      set:
        expected/metrics/1: *input_20
        expected/metrics/2: *output_1
        expected/metrics/3: *duration
    - cases: ["131*/structured"]
      reason: *incomplete
      upstream: 0127 §6.3
      set:
        expected/metrics/2:
          instrument: openarmature.gen_ai.client.token.usage
          value: 20
          dimensions: {openarmature.gen_ai.operation: chat, openarmature.gen_ai.token.type: input,
                       gen_ai.request.model: gpt-test, gen_ai.system: openai}
        expected/metrics/3:
          instrument: openarmature.gen_ai.client.token.usage
          value: 16
          dimensions: {openarmature.gen_ai.operation: chat, openarmature.gen_ai.token.type: output,
                       gen_ai.request.model: gpt-test, gen_ai.system: openai}
        expected/metrics/4:
          instrument: openarmature.gen_ai.client.operation.duration
          dimensions: {openarmature.gen_ai.operation: chat, gen_ai.request.model: gpt-test,
                       gen_ai.system: openai, error.type: structured_output_invalid}
    - cases: ["061*/*tool"]
      reason: the tool is written as the wire has it
      set:
        nodes/ask_llm/calls_llm/tools/0:
          {name: search, parameters: {type: object, properties: {q: {type: string}}, required: [q]}}
    - cases: ["024*/langfuse_prompt_reference_present"]
      reason: the reference is opaque, and Langfuse links a prompt by its name and a number
      rename: {prompt_backend/prompts/*/langfuse_prompt_reference: observability_entities}
      set:
        prompt_backend/prompts/*/observability_entities: {langfuse_prompt: {name: lf-prompt-7a3e, version: 1}}
    - cases: ["050", "111", "112", "113", "114", "116", "117", "118"]
      reason: the model gpt-test is assumed
      upstream: 0127 §6.5
      set:
        nodes/ask/calls_llm/model: gpt-test
    - cases: ["154"]
      reason: the model test-embed-model is assumed
      set:
        nodes/*/calls_embed/model: test-embed-model
    - cases: ["051"]
      reason: the key only says that implementations may differ
      remove: [expected/observers/all_events/sentinel_node_event_emission_is_impl_defined]
    - cases: ["054"]
      reason: *undeclared
      set:
        state/fields/products: *items
        nodes/fan_out_node/fan_out/item_field: item
        nodes/fan_out_node/fan_out/collect_field: item
        nodes/fan_out_node/fan_out/target_field: results
        inner_subgraphs/*/state: {fields: {item: *item, score: *text}}
    - cases: ["055"]
      reason: *undeclared
      set:
        inner_subgraphs/*/state: {fields: {score: *text}}
    - cases: ["158*/locked_down"]
      reason: the case expects the failure of a `mock_rerank` that it lacks
      set: {mock_rerank: [{status: 503, raises: {error_type: ServiceUnavailableError, message: down}}]}
    - cases: ["119"]
      reason: a sibling may begin before the failure cancels it
      upstream: 0127 §6.3
      remove: [expected/span_tree/0/children/0/children]
  exceptions:
    - cases: ["007*/three_attempts"]
      reason: a failed node's category is node_exception (§4.2 and fixture 119), not the provider's
      remove: [expected/span_tree/0/children/*/attributes/openarmature.error.category]
    - cases: ["158*/*_raises"]
      reason: &no_cache >-
        It needs the cache of Langfuse's SDK to hand back the application's client. An exporter here
        shares nothing, so nothing is raised or warned of. No payload may reach the global provider.
      remove: [expected_construction_error]
    - cases: ["158*/singleton_preexists_optout"]
      reason: *no_cache
      remove: [langfuse_client/accept_shared_provider]
      set: {expected: {no_payload_bearing_langfuse_observations_on_global: true}}
    - cases: ["158*/locked_down"]
      reason: *no_cache
      set: {expected/langfuse_observations_on_global: false}

# Harnesses.

harness-chat:
  repairs:
    - cases: ["005", "006"]
      reason: Suspending needs a checkpointer, and none is declared.
      set: {checkpointer: in_memory}

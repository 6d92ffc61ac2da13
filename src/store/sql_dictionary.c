/* Makes the compression dictionary of a new SQL store, when sql_store.c creates its tables. Most
 * rows are too short to compress alone, and consist largely of the names below.
 *
 * Each store keeps its own dictionary, so these samples may change in any release. */
#include "store/sql.h"

#include "base/memory.h"
#include "base/value/value.h"

#include <zdict.h>

#define MAX_DICTIONARY_BYTES 8192

/* Typical rows, with ' for ". What stands between < and > differs from run to run: it stays out of
 * the dictionary, and only teaches it which characters to expect. */
static const char *const SAMPLES[] = {
    "{'messages':[{'role':'system','content':'<You answer questions about orders.>'},"
    "{'role':'user','content':'<Where is my parcel? It was due on Monday.>'},"
    "{'role':'assistant','content':null,'tool_calls':[{'id':'call_<8Xk2>','name':'<find_order>',"
    "'arguments':{}}]},{'role':'tool','tool_call_id':'','content':'<shipped>'}],"
    "'status':'suspended','suspension':{'signal_id':'<verdict>','merge_signal':true,"
    "'mark_node_completed':true},'status':'failed','error':{'category':'provider_<unavailable>',"
    "'message':'<HTTP 503>','node':'<draft>'}}",

    "[null,28,'fan_out_progress',[null,1,0,[null,6,'instances',[null,<40,17>,[null,2,'state',"
    "'completed','result_is_error',false,'result',<'yes'>],'state','in_flight',"
    "'completed_inner_positions','fan_out_index',<17>]]]",

    "{'<7c41f09be25a83d6>':{'kind':'invocation','name':'<reviews>',"
    "'start_ns':<1799214876504392817>,'trace_id':'<b95e02c7a1f8436d8e70d3a49c6b1f25>',"
    "'end_ns':<1799214876931570264>,'attributes':{"
    "'openarmature.invocation_id':'<5e0c9a47d1b3-1-268>','openarmature.graph.name':'',"
    "'openarmature.graph.entry_node':'<summarize>','openarmature.graph.spec_version':"
    "'" OA_SPEC_VERSION "',"
    "'openarmature.implementation.name':'openarmature-c',"
    "'openarmature.implementation.version':'" OA_VERSION "',"
    "'openarmature.correlation_id':'<e3a85f10-6d29-4c7b-90f4-27b8c1d6e05a>',"
    "'openarmature.user.tenant':'<north>'}},'<2f8d6b03c97e41a5>':{'parent':'','kind':'node',"
    "'name':'','start_ns':<508126>,'end_ns':<937741>,'attributes':{'openarmature.node.step':0,"
    "'openarmature.node.attempt_index':0,'openarmature.user.tenant':''}},"
    "'<d04a7e5198fc3b62>':{'parent':'','kind':'llm','name':'<gpt-4.1>','start_ns':<619083>,"
    "'end_ns':<824459>,'attributes':{'openarmature.llm.model':'',"
    "'openarmature.llm.attempt_index':0,'openarmature.llm.finish_reason':'stop',"
    "'openarmature.llm.usage.prompt_tokens':<318>,'openarmature.llm.usage.completion_tokens':<47>,"
    "'openarmature.llm.usage.total_tokens':<365>,'openarmature.cost':<0.000759>,"
    "'gen_ai.system':'openai','gen_ai.request.model':'','gen_ai.response.id':'',"
    "'gen_ai.response.model':'','gen_ai.response.finish_reasons':['stop'],"
    "'gen_ai.usage.input_tokens':<318>,'gen_ai.usage.output_tokens':<47>}}}",

    "{'run_id':'<91d7f3b6082c-1-54>','invocation_id':'',"
    "'correlation_id':'<4b60d9e2-a7c3-4815-bf3e-68052ac9f7d1>','session_id':null,"
    "'trace_id':'<0a3fc8715d94e6b2c7e19f40853ba6d2>','epoch':1,'status':'running',"
    "'graph':'<support>','fingerprint':'<63e8b1a50f4c927d>','schema_version':'1',"
    "'metadata':{'tenant':'<west>'},'labels':{'output':['<label','score>'],'batch':''},"
    "'usage':{'input_tokens':null,'output_tokens':null,'cost':null},"
    "'started_at':<1799305142.786091>,'error':null,'suspension':null,'sent':[]}",

    "\n+{'kind':'tool','name':'<find_order>','request':{},'reply':'<shipped>','tool_call_id':'',"
    "'step':<3>,'node':'tool','namespace':['<help>'],'instances':[<12>],'source':'cache'}"
    "\n+{'key':'<6be1f03a94c7d258e0a71f5c3b8d9642>','kind':'llm','name':'<gpt-4.1>','request':{"
    "'messages':[{'role':'system','content':'<You sort letters by their subject.>'},"
    "{'role':'user','content':'<My card was charged twice this month.>'}],'tools':null,"
    "'response_schema':{'type':'object','properties':{'<topic>':{'enum':['<money','other>']},"
    "'<reason>':{'type':'string'},'<open>':{'type':'boolean'}},'required':['<topic>'],"
    "'additionalProperties':false},'config':{'temperature':0,'max_tokens':<400>}},"
    "'reply':{'message':{'role':'assistant','content':'<It was refunded today.>'},"
    "'finish_reason':'stop','usage':{'prompt_tokens':<74>,'completion_tokens':<19>,"
    "'total_tokens':<93>,'cached_tokens':0,'reasoning_tokens':0},'response_id':'chatcmpl-<Bq7Lx>',"
    "'response_model':'','stop_reason':'stop'},'input_tokens':<74>,'output_tokens':<19>,"
    "'cost':<2.25e-05>,'step':0,'node':'<sort>','started_at':<1799468023.155>,'ms':<612.4>,"
    "'shared':{'messages':[[[],0,1],[[3,1],0,<8>],[{'role':'user','content':''}]],'tools':true},"
    "'earlier':1}",

    "{'run_id':'<c28e5a90f6d4-2-731>','labels':{'output':['<reply>'],'batch':''},"
    "'started_at':<1799468023.154729>,'state':{'<title':'Late delivery','text':'The box came "
    "three days after the promised date, and nobody wrote to explain why.','reply>':''},"
    "'parent_states':[],'frames':[{'node':'<extract>','at':'before','steps':0}],"
    "'completed_positions':[],'fan_out_progress':null,'signal':null,'given':['<title','text>'],'"
    "sent':[],'invocation_id':'',"
    "'correlation_id':'<f71b24c8-3e9a-40d6-a5b7-d93e60184c2f>','session_id':null,'epoch':1,"
    "'status':'running','graph':'<orders>','fingerprint':'<8d25c70e3b9f14a6>',"
    "'schema_version':'1','metadata':{'tenant':'<east>'},"
    "'trace_id':'<5c97a2e04f1d8b36e6803d7b29fa45c1>','span_id':'<ae3609d5417cf8b2>',"
    "'first_span_id':null,'error':null,'suspension':null,'last_saved_at':<1548830>,'step':0,"
    "'usage':{'input_tokens':null,'output_tokens':null,'cost':null}}\n"
    "[null,28,'state',[null,<4,'answer>',['dict',0,'<label','refund>']],"
    "'frames',[null,1,0,{'node':'<extract>','at':'after','steps':1}],"
    "'completed_positions',[null,0,0,{'namespace':[],'node_name':'','step':0,'attempt_index':0}],"
    "'last_saved_at',<9360472>,'step',1,"
    "'usage',[null,3,'input_tokens',<185>,'output_tokens',<26>,'cost',<4.3e-05>]]\n"
    "[null,28,'state',[null,<4>,'',''],'frames',[null,1,0,{'node':'<check>','at':'after',"
    "'steps':2}],'completed_positions',[null,1,1,{'namespace':[],'node_name':'','step':1,"
    "'attempt_index':0}],'last_saved_at',<9417058>,'step',2]\n"
    "[null,28,'status','completed','last_saved_at',<9482631>]"};

oa_status oa__sql_dictionary_new(oa_value **out, oa_error **err) {
    OA__BUFFER(content);
    OA__BUFFER(samples);
    size_t lengths[OA__COUNT(SAMPLES)];
    for (size_t i = 0; i < OA__COUNT(SAMPLES); i++) {
        size_t start = samples.length;
        bool varies = false;
        for (const char *at = SAMPLES[i]; *at; at++) {
            if (*at == '<' || *at == '>') {
                varies = *at == '<';
                continue;
            }
            const char *byte = *at == '\'' ? "\"" : at;
            oa__buffer_append(&samples, byte, 1);
            oa__buffer_append(&content, byte, !varies);
        }
        lengths[i] = samples.length - start;
    }
    OA_TRY(oa__buffer_check(&content, err));
    OA_TRY(oa__buffer_check(&samples, err));
    char dictionary[MAX_DICTIONARY_BYTES];
    size_t length =
        ZDICT_finalizeDictionary(dictionary, sizeof dictionary, content.bytes, content.length,
                                 samples.bytes, lengths, OA__COUNT(SAMPLES), (ZDICT_params_t){0});
    *out = ZDICT_isError(length) ? NULL : oa__value_new_bytes(dictionary, length);
    return oa__made(*out, err);
}

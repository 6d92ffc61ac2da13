# What the library does where the specification leaves a choice. A case whose `requires_capability`
# asks for the other value is skipped, and one that names a capability not listed here fails.
anthropic_fallback_tool_coercion: true
langfuse_bound_provider_detection: true # an exporter is the library's own, so where it sends is known
langfuse_token_budget_warning_level: true
llm_prompt_augmentation_fallback: true
llm_strict_native_schema: true
session_save_at_suspend: true

"""Prompt search: a policy generates prompts, a frozen masked LM scores them, and TRL trains the policy."""

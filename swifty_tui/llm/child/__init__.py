"""All that runs in the model process, beside litellm."""

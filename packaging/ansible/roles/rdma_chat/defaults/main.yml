# You must also set rdma_chat_package, rdma_chat_key_file, rdma_chat_config and rdma_chat_links. See docs/rollout.md.

# Count only the links that use "rdma" or "tcp", or count "any".
rdma_chat_links_over: rdma

# Fail if the links are not up after this long.
rdma_chat_links_timeout: 2m

- ansible.builtin.import_tasks: variables.yml
- ansible.builtin.import_tasks: inspect.yml
- ansible.builtin.import_tasks: package.yml
# These come after the package, because its rdma-chatd checks them.
- ansible.builtin.import_tasks: settings.yml
- ansible.builtin.import_tasks: service.yml
  tags: rdma_chat_service

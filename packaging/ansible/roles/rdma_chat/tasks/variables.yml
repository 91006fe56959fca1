- name: Check the variables
  ansible.builtin.assert:
    quiet: true
    that:
      - rdma_chat_package is defined and rdma_chat_package is search('[.](deb|rpm)$')
      - rdma_chat_package is abs and rdma_chat_package is file
      - rdma_chat_key_file is defined and rdma_chat_key_file is abs and rdma_chat_key_file is file
      - rdma_chat_config is defined and rdma_chat_config is mapping
      - rdma_chat_links is defined and rdma_chat_links | string is match('[0-9]+$')
      - rdma_chat_links_over in ['rdma', 'tcp', 'any']
    fail_msg: A variable is missing or wrong. The files must be on the control machine, and need absolute paths.

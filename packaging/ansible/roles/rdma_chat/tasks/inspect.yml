- name: Read the node's state
  ansible.builtin.script: inspect.sh
  register: rdma_chat_node
  changed_when: false
  check_mode: false

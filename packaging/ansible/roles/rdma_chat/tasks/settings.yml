# The checks run as root, and release 0.1.0 would refuse the service's state folder because it belongs to another user.
# So they are given a folder that does not exist.
- name: Write the config
  ansible.builtin.template:
    src: config.toml.j2
    dest: /etc/rdma-chat/config.toml
    owner: root
    group: root
    mode: "0644"
    # Here --insecure only stops the check from reading the key, which the next task may replace.
    validate: /usr/bin/rdma-chatd --check --state-dir /nonexistent/rdma-chat --insecure --config %s
  register: rdma_chat_config_written

- name: Write the key
  ansible.builtin.copy:
    src: "{{ rdma_chat_key_file }}"
    dest: /etc/rdma-chat/cluster.key
    owner: root
    group: root
    mode: "0600"
    validate: /usr/bin/rdma-chatd --check --state-dir /nonexistent/rdma-chat --key-file %s
  no_log: true
  diff: false
  register: rdma_chat_key_written
  # no_log would hide the reason for a failure, so the next task reports it.
  ignore_errors: true

# Neither rdma-chatd nor the copy module ever quotes the file's contents.
- name: Stop if the key was not written
  ansible.builtin.fail:
    msg: "{{ rdma_chat_key_written.stderr | default(rdma_chat_key_written.msg) }}"
  when: rdma_chat_key_written is failed

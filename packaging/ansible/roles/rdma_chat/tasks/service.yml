# A handler would be forgotten if a run failed after it wrote a file. The next run finds that node "stale".
- name: Start the service, or restart it with new settings
  ansible.builtin.systemd:
    name: rdma-chatd
    enabled: true
    state: "{{ 'restarted' if rdma_chat_outdated else 'started' }}"
  vars:
    rdma_chat_outdated: >-
      {{ rdma_chat_config_written is changed or rdma_chat_key_written is changed
         or 'stale' in rdma_chat_node.stdout_lines }}
  # A dry run installs no package, so a new node has no unit.
  when: not ansible_check_mode or 'running' in rdma_chat_node.stdout_lines

# This also runs when nothing has changed, so that a second run cannot get past the node that stopped the first.
- name: Wait for the links
  ansible.builtin.command:
    argv: >-
      {{ ['/usr/bin/rdma-chat', 'peers', '--socket=/run/rdma-chat/daemon.sock']
         + ['--expect=' ~ rdma_chat_links, '--timeout=' ~ rdma_chat_links_timeout]
         + ([] if rdma_chat_links_over == 'any' else ['--transport=' ~ rdma_chat_links_over]) }}
  changed_when: false

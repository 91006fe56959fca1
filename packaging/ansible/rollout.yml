# Installs or upgrades rdma-chat on the inventory's group rdma_chat. See docs/rollout.md.
- name: Find out where the daemon runs
  hosts: rdma_chat
  become: true
  gather_facts: false
  tasks:
    - name: Look at the node
      ansible.builtin.import_role:
        name: rdma_chat
        tasks_from: inspect
    - name: Sort the nodes
      ansible.builtin.group_by:
        key: "rdma_chat_{{ 'running' if 'running' in rdma_chat_node.stdout_lines else 'stopped' }}"
      changed_when: false

# There is nothing to interrupt on these nodes, and in a new cluster none of them has a link until the others start.
- name: Set up the nodes where it does not run, all at once
  hosts: rdma_chat:!rdma_chat_running
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles: [rdma_chat]

- name: Update the nodes where it runs, a few at a time
  hosts: rdma_chat:&rdma_chat_running
  become: true
  gather_facts: false
  any_errors_fatal: true
  serial: [1, "{{ rdma_chat_batch | default(4) }}"]
  roles: [rdma_chat]

# Copy this file, and name your own nodes and files. docs/rollout.md explains each variable.
rdma_chat:
  vars:
    rdma_chat_key_file: "{{ inventory_dir }}/cluster.key"
    rdma_chat_config:
      peer: ["gpu[01-16]", "login1"]
    rdma_chat_links: "{{ groups.rdma_chat | length - 1 }}"
    ansible_pipelining: true
  children:
    rhel:
      hosts:
        gpu[01:16]:
      vars:
        rdma_chat_package: "{{ inventory_dir }}/rdma-chat.rpm"
    debian:
      hosts:
        login1:
      vars:
        rdma_chat_package: "{{ inventory_dir }}/rdma-chat.deb"

# The apt and dnf modules are not used. They ask repositories that a node may be unable to reach, and they
# skip a package that was built again with the same version, such as one with a newer Node.
- name: Take the package's checksum
  ansible.builtin.stat:
    path: "{{ rdma_chat_package }}"
    follow: true
    checksum_algorithm: sha256
    get_attributes: false
    get_mime: false
  delegate_to: localhost
  become: false
  register: rdma_chat_file

- name: Replace the package if the node has another
  when: ("package " ~ rdma_chat_file.stat.checksum) not in rdma_chat_node.stdout_lines
  vars:
    rdma_chat_copy: "/var/cache/rdma-chat{{ rdma_chat_package | splitext | last }}"
  block:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ rdma_chat_package }}"
        dest: "{{ rdma_chat_copy }}"
        mode: "0644"
      diff: false

    - name: Install the package
      ansible.builtin.script: install.sh {{ rdma_chat_copy }} {{ rdma_chat_file.stat.checksum }}

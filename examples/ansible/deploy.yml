# Repairs the stuck releases of a course, and then updates it. `--check` shows what would change.
#
#   ansible-playbook examples/ansible/deploy.yml -e course="$PWD/examples/shop/course.yml"
- name: Repair and update a course
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    course: "{{ playbook_dir }}/../shop/course.yml"
    stale_after: 15m # Keep it above the longest Helm operation that anyone else runs.
    dry_run: "{{ ['--dry-run'] if ansible_check_mode else [] }}"
  tasks:
    # With --json, stdout is one document even on failure. An unhealthy release is no reason to stop here.
    - name: List the releases of the course
      ansible.builtin.command:
        argv: [reckoner-ng, status, --json, --, "{{ course }}"]
      register: status
      check_mode: false
      changed_when: false
      failed_when: not status.stdout or (status.stdout | from_json).errors | length > 0

    - name: Repair those that are stuck
      ansible.builtin.command:
        argv: "{{ ['reckoner-ng', 'repair', '--json', '--stale-after', stale_after] + dry_run + context + names }}"
      vars:
        context: "{{ ['--context', item.0] if item.0 else [] }}"
        names: "{{ item.1 | map(attribute='namespace') | zip(item.1 | map(attribute='name')) | map('join', '/') }}"
      loop: "{{ (status.stdout | from_json).releases | groupby('context') }}"
      loop_control:
        label: "{{ item.0 or 'the current context' }}"
      register: repair
      check_mode: false
      changed_when: (repair.stdout | from_json).releases | selectattr('repairs') | length > 0

    # A release that fails may or may not have got a new revision first, so the outcome alone does not tell.
    - name: Update the course
      ansible.builtin.command:
        argv: "{{ ['reckoner-ng', 'update', '--json', '--run-all'] + dry_run + ['--', course] }}"
      vars:
        before: "{{ repair.results | map(attribute='stdout') | map('from_json') | map(attribute='releases') | flatten }}"
        after: "{{ (update.stdout | from_json).releases }}"
        has_new_revision: >-
          {{ after | selectattr('revision') | map(attribute='revision') | sum
             != before | selectattr('revision') | map(attribute='revision') | sum }}
        has_acted: "{{ after | selectattr('repairs') | length > 0 }}"
        would_act: "{{ after | rejectattr('action', 'eq', 'none') | length > 0 }}"
      register: update
      check_mode: false
      changed_when: would_act if ansible_check_mode else (has_acted or (would_act and has_new_revision))
      # Under --check nothing was repaired, so the plan still meets those faults.
      failed_when: update.rc != 0 and not (ansible_check_mode and repair is changed)

"""The rules of a site that has none of its own."""

DEFAULT_RULES = """\
# Every alert shows on the page. A channel also sends it elsewhere; see docs/alerts.md.
[channels.log]
stdout = true

[rules.fall]
actions = ["fall"]
severity = "critical"

[rules.on-floor]  # lying in a resting area, such as a bed, does not count
on_floor_for_s = 60
severity = "critical"
repeat_s = 60  # until it is acknowledged or over

[rules.blind]  # no camera of the zone can see
blind_for_s = 60
"""

<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="0" skipped="0" time="0.322">
  <testsuite name="kubetest" tests="1" failures="0" errors="0" skipped="0" time="0.322" timestamp="2026-12-29T16:58:41">
    <testcase name="Up" classname="e2e.go" time="0.248">
      <properties>
        <property name="log" value="logs/Up.log"></property>
      </properties>
    </testcase>
  </testsuite>
</testsuites>

<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="0" errors="0" skipped="0" time="0.375">
  <testsuite name="kubetest" tests="2" failures="0" errors="0" skipped="0" time="0.375" timestamp="2026-12-29T16:58:42">
    <testcase name="DumpClusterLogs" classname="e2e.go" time="0.000">
      <properties>
        <property name="log" value="logs/DumpClusterLogs.log"></property>
      </properties>
    </testcase>
    <testcase name="TearDown" classname="e2e.go" time="0.267">
      <properties>
        <property name="log" value="logs/TearDown.log"></property>
      </properties>
    </testcase>
  </testsuite>
</testsuites>

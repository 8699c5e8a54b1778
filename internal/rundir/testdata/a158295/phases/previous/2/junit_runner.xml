<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="3" failures="1" errors="0" skipped="0" time="0.293">
  <testsuite name="kubetest" tests="3" failures="1" errors="0" skipped="0" time="0.293" timestamp="2026-12-29T16:58:41">
    <testcase name="IsUp" classname="e2e.go" time="0.000">
      <properties>
        <property name="log" value="logs/IsUp.log"></property>
      </properties>
    </testcase>
    <testcase name="Test" classname="e2e.go" time="0.200">
      <properties>
        <property name="log" value="logs/Test.log"></property>
      </properties>
      <failure message="Test: exit 1" type="failed">Test: exit 1
its JUnit has 1 failed test: b</failure>
    </testcase>
    <testcase name="DumpClusterLogs" classname="e2e.go" time="0.002">
      <properties>
        <property name="log" value="logs/DumpClusterLogs.log"></property>
      </properties>
    </testcase>
  </testsuite>
</testsuites>

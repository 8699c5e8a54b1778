<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="5" failures="0" errors="0" skipped="0" time="0.691">
  <testsuite name="kubetest" tests="5" failures="0" errors="0" skipped="0" time="0.691" timestamp="2026-12-29T17:00:44">
    <testcase name="SelectSpecs" classname="e2e.go" time="0.096">
      <properties>
        <property name="log" value="logs/SelectSpecs.log"></property>
      </properties>
    </testcase>
    <testcase name="Up" classname="e2e.go" time="0.177">
      <properties>
        <property name="log" value="logs/Up.log"></property>
      </properties>
    </testcase>
    <testcase name="Test" classname="e2e.go" time="0.160">
      <properties>
        <property name="log" value="logs/Test.log"></property>
      </properties>
    </testcase>
    <testcase name="DumpClusterLogs" classname="e2e.go" time="0.000">
      <properties>
        <property name="log" value="logs/DumpClusterLogs.log"></property>
      </properties>
    </testcase>
    <testcase name="TearDown" classname="e2e.go" time="0.159">
      <properties>
        <property name="log" value="logs/TearDown.log"></property>
      </properties>
    </testcase>
  </testsuite>
</testsuites>

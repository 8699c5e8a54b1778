<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="5" failures="1" errors="0" skipped="0" time="0.626">
  <testsuite name="kubetest" tests="5" failures="1" errors="0" skipped="0" time="0.626" timestamp="2026-12-29T17:00:43">
    <testcase name="SelectSpecs" classname="e2e.go" time="0.068">
      <properties>
        <property name="log" value="logs/SelectSpecs.log"></property>
      </properties>
    </testcase>
    <testcase name="Up" classname="e2e.go" time="0.136">
      <properties>
        <property name="log" value="logs/Up.log"></property>
      </properties>
    </testcase>
    <testcase name="Test" classname="e2e.go" time="0.144">
      <properties>
        <property name="log" value="logs/Test.log"></property>
      </properties>
      <failure message="1 of 2 specs failed" type="failed">1 of 2 specs failed</failure>
    </testcase>
    <testcase name="DumpClusterLogs" classname="e2e.go" time="0.001">
      <properties>
        <property name="log" value="logs/DumpClusterLogs.log"></property>
      </properties>
    </testcase>
    <testcase name="TearDown" classname="e2e.go" time="0.195">
      <properties>
        <property name="log" value="logs/TearDown.log"></property>
      </properties>
    </testcase>
  </testsuite>
</testsuites>

<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="10" failures="1" errors="0" skipped="0" time="1.583">
  <testsuite name="kubetest" tests="10" failures="1" errors="0" skipped="0" time="1.583" timestamp="2026-12-29T17:00:43">
    <testcase name="SelectSpecs shard-1" classname="e2e.go" time="0.068">
      <properties>
        <property name="log" value="logs/shard-1/SelectSpecs.log"></property>
      </properties>
    </testcase>
    <testcase name="Up shard-1" classname="e2e.go" time="0.136">
      <properties>
        <property name="log" value="logs/shard-1/Up.log"></property>
      </properties>
    </testcase>
    <testcase name="Test shard-1" classname="e2e.go" time="0.144">
      <properties>
        <property name="log" value="logs/shard-1/Test.log"></property>
      </properties>
      <failure message="1 of 2 specs failed" type="failed">1 of 2 specs failed</failure>
    </testcase>
    <testcase name="DumpClusterLogs shard-1" classname="e2e.go" time="0.001">
      <properties>
        <property name="log" value="logs/shard-1/DumpClusterLogs.log"></property>
      </properties>
    </testcase>
    <testcase name="TearDown shard-1" classname="e2e.go" time="0.195">
      <properties>
        <property name="log" value="logs/shard-1/TearDown.log"></property>
      </properties>
    </testcase>
    <testcase name="SelectSpecs shard-2" classname="e2e.go" time="0.096">
      <properties>
        <property name="log" value="logs/shard-2/SelectSpecs.log"></property>
      </properties>
    </testcase>
    <testcase name="Up shard-2" classname="e2e.go" time="0.177">
      <properties>
        <property name="log" value="logs/shard-2/Up.log"></property>
      </properties>
    </testcase>
    <testcase name="Test shard-2" classname="e2e.go" time="0.160">
      <properties>
        <property name="log" value="logs/shard-2/Test.log"></property>
      </properties>
    </testcase>
    <testcase name="DumpClusterLogs shard-2" classname="e2e.go" time="0.000">
      <properties>
        <property name="log" value="logs/shard-2/DumpClusterLogs.log"></property>
      </properties>
    </testcase>
    <testcase name="TearDown shard-2" classname="e2e.go" time="0.159">
      <properties>
        <property name="log" value="logs/shard-2/TearDown.log"></property>
      </properties>
    </testcase>
  </testsuite>
</testsuites>

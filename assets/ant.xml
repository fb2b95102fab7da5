<!--
The figures are those of dm_control's locomotion ant, (c) 2020 Philipp Moritz and the dm_control
Authors: see CREDITS.md. Only what affects the dynamics or the force sensors is here.
-->
<mujoco model="ant_maze">
  <compiler angle="radian" boundmass="1e-5" boundinertia="1e-11"/>
  <option timestep="0.005" cone="elliptic" noslip_iterations="5" noslip_tolerance="0"/>
  <size memory="2M"/>

  <default>
    <motor gear="75" ctrlrange="-1 1"/>
    <default class="ant">
      <geom type="capsule" size="0.08" density="50" friction="1 0.5 0.5" solimp="0 0.8 0.01"/>
      <joint range="-0.52359 0.52359" armature="1" damping="1" stiffness="1"
             solreflimit="0.04 1" solimplimit="0 0.8 0.03"/>
      <site type="box" size="0.09 0.09 0.24"/>
      <default class="foot">
        <joint range="-0.34906 0.34906"/>
        <site size="0.09 0.09 0.39"/>
      </default>
    </default>
  </default>

  <worldbody>
    <geom name="floor" type="plane" size="0 0 1"/>
    <!-- Filled from the layout. The order of bodies is dm_control's: it fixes the order of
         contacts, which the noslip solver is sensitive to. -->
    <body name="walls"/>

    <body name="root" childclass="ant">
      <freejoint/>
      <body name="torso" pos="0 0 0.522">
        <geom type="sphere" size="0.25" density="100"/>
        <site name="torso" size="0.26 0.26 0.26"/>

        <body name="front_left_leg">
          <geom fromto="0 0 0 0.2 0.2 0"/>
          <body name="front_left_aux" pos="0.2 0.2 0">
            <joint name="front_left_hip"/>
            <geom fromto="0 0 0 0.2 0.2 0"/>
            <site name="front_left_thigh" pos="0.1 0.1 0" zaxis="1 1 0"/>
            <body name="front_left_foot" childclass="foot" pos="0.2 0.2 0"
                  quat="0.98480775301220802 -0.33428158105097677 0.33428158105097677 0">
              <joint name="front_left_ankle" axis="1 -1 0"/>
              <geom fromto="0 0 0 0.4 0.4 0"/>
              <site name="front_left_foot" pos="0.2 0.2 0" zaxis="1 1 0" size="0.1 0.1 0.45"/>
            </body>
          </body>
        </body>

        <body name="front_right_leg">
          <geom fromto="0 0 0 0.2 -0.2 0"/>
          <body name="front_right_aux" pos="0.2 -0.2 0">
            <joint name="front_right_hip"/>
            <geom fromto="0 0 0 0.2 -0.2 0"/>
            <site name="front_right_thigh" pos="0.1 -0.1 0" zaxis="1 -1 0"/>
            <body name="front_right_foot" childclass="foot" pos="0.2 -0.2 0"
                  quat="0.98480775301220802 0.33428158105097677 0.33428158105097677 0">
              <joint name="front_right_ankle" axis="-1 -1 0"/>
              <geom fromto="0 0 0 0.4 -0.4 0"/>
              <site name="front_right_foot" pos="0.2 -0.2 0" zaxis="1 -1 0"/>
            </body>
          </body>
        </body>

        <body name="back_right_leg">
          <geom fromto="0 0 0 -0.2 -0.2 0"/>
          <body name="back_right_aux" pos="-0.2 -0.2 0">
            <joint name="back_right_hip"/>
            <geom fromto="0 0 0 -0.2 -0.2 0"/>
            <site name="back_right_thigh" pos="-0.1 -0.1 0" zaxis="-1 -1 0"/>
            <body name="back_right_foot" childclass="foot" pos="-0.2 -0.2 0"
                  quat="0.98480775301220802 0.33428158105097677 -0.33428158105097677 0">
              <joint name="back_right_ankle" axis="-1 1 0"/>
              <geom fromto="0 0 0 -0.4 -0.4 0"/>
              <site name="back_right_foot" pos="-0.2 -0.2 0" zaxis="-1 -1 0"/>
            </body>
          </body>
        </body>

        <body name="back_left_leg">
          <geom fromto="0 0 0 -0.2 0.2 0"/>
          <body name="back_left_aux" pos="-0.2 0.2 0">
            <joint name="back_left_hip"/>
            <geom fromto="0 0 0 -0.2 0.2 0"/>
            <site name="back_left_thigh" pos="-0.1 0.1 0" zaxis="-1 1 0"/>
            <body name="back_left_foot" childclass="foot" pos="-0.2 0.2 0"
                  quat="0.98480775301220802 -0.33428158105097677 -0.33428158105097677 0">
              <joint name="back_left_ankle" axis="1 1 0"/>
              <geom fromto="0 0 0 -0.4 0.4 0"/>
              <site name="back_left_foot" pos="-0.2 0.2 0" zaxis="-1 1 0"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor joint="front_left_hip"/>
    <motor joint="front_left_ankle"/>
    <motor joint="front_right_hip"/>
    <motor joint="front_right_ankle"/>
    <motor joint="back_right_hip"/>
    <motor joint="back_right_ankle"/>
    <motor joint="back_left_hip"/>
    <motor joint="back_left_ankle"/>
  </actuator>

  <!-- In the order of the observation. -->
  <sensor>
    <accelerometer site="torso"/>
    <touch site="torso"/>
    <touch site="front_left_thigh"/>
    <touch site="front_left_foot"/>
    <touch site="back_left_thigh"/>
    <touch site="back_left_foot"/>
    <touch site="back_right_thigh"/>
    <touch site="back_right_foot"/>
    <touch site="front_right_thigh"/>
    <touch site="front_right_foot"/>
  </sensor>
</mujoco>

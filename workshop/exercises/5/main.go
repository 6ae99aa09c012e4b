//go:build exercise

// Exercise 5. Edit exercise.go; the README has the task.
package main

import "example.com/bonuslab/workshop/exercises"

func main() { exercises.Upgrade(contract) }

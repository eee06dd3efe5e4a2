# aws cloudformation deploy --stack-name minion-manager --template-file deploy/interruption-queue.yaml
AWSTemplateFormatVersion: "2010-09-09"
Description: The queue that minion-manager reads with --interruption-queue, and the EventBridge rules that feed it

Parameters:
  QueueName:
    Type: String
    Default: minion-manager
    Description: Each cluster needs a queue of its own, since a reader deletes what is not about its cluster
    AllowedPattern: minion-manager[A-Za-z0-9_-]*
    MaxLength: 80
    ConstraintDescription: must start with minion-manager, as deploy/iam-policy.json expects, and hold only letters, digits, - and _

Resources:
  Queue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Ref QueueName
      # A spot warning is of no use two minutes later.
      MessageRetentionPeriod: 300
      # EventBridge cannot write to a queue under the AWS-managed KMS key.
      SqsManagedSseEnabled: true

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # A message drains a node, so other rules, in whatever account, may not send one.
          - Sid: OurRulesSend
            Effect: Allow
            Principal:
              Service: events.amazonaws.com
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn: [!GetAtt SpotRule.Arn, !GetAtt DrainHookRule.Arn, !GetAtt LaunchFailureRule.Arn]

  SpotRule:
    Type: AWS::Events::Rule
    Properties:
      Description: AWS will reclaim a spot instance, or may soon
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Spot Instance Interruption Warning, EC2 Instance Rebalance Recommendation]
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn

  DrainHookRule:
    Type: AWS::Events::Rule
    Properties:
      Description: The hook of minion-manager holds an instance that is to be drained
      EventPattern:
        source: [aws.autoscaling]
        detail-type: [EC2 Instance-terminate Lifecycle Action]
        detail:
          LifecycleHookName: [minion-manager]
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn

  LaunchFailureRule:
    Type: AWS::Events::Rule
    Properties:
      Description: A launch failed, so minion-manager reads the group at once instead of at its next pass
      EventPattern:
        source: [aws.autoscaling]
        detail-type: [EC2 Instance Launch Unsuccessful]
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn

Outputs:
  QueueUrl:
    Description: The value of --interruption-queue, or of the chart's interruptionQueue
    Value: !Ref Queue
